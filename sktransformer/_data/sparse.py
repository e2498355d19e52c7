"""A sparse matrix as a table, whose rows are made dense a chunk at a time."""

from typing import Any

from numpy import ndarray as Array
from scipy.sparse import csr_array

MAX_COLUMNS = 50_000
MAX_TRAINING_CELLS = 1 << 29  # a fit holds one dense copy, in float32: 2 GiB

_REMEDY = (
    "Put TruncatedSVD or SelectKBest in front, or set the vectorizer's max_features. Or pass the "
    "categories and sentences themselves, as columns of a data frame."
)


class SparseTable:
    def __init__(self, matrix: Any, name: str) -> None:
        if matrix.shape[-1] > MAX_COLUMNS:
            raise ValueError(
                f"{name} is sparse, with {matrix.shape[-1]:,} columns, and the limit is "
                f"{MAX_COLUMNS:,}. {_REMEDY}"
            )
        self._matrix = csr_array(matrix)
        self.shape = matrix.shape

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | Array) -> Array:
        return self._matrix[rows].toarray()

    def check_size_for_training(self) -> None:
        n_rows, n_columns = self.shape
        if n_rows * n_columns > MAX_TRAINING_CELLS:
            raise ValueError(
                f"X is sparse, with {n_rows:,} rows of {n_columns:,} columns. A fit makes it "
                f"dense, and takes at most {MAX_TRAINING_CELLS:,} cells. {_REMEDY}"
            )
