"""What the transformers share: their methods, the saved format, and reading rows."""

from collections.abc import Callable, Iterable, Mapping, Set
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._checks import is_missing
from .._data.frames import as_frame

# Raise this whenever fitted state, or the way it is read (splitting, hashing), changes meaning,
# and keep reading the older formats.
FORMAT_VERSION = 2


class SequenceTransformer(TransformerMixin, BaseEstimator):
    """A transformer from strings to a list of (l_i, d) float32 arrays."""

    _transform: Callable[[Any], list[np.ndarray]]
    _tokenize: Callable[[Any], list[list]]

    def transform(self, X: Any) -> list[np.ndarray]:
        """Turn each row into a sequence of token vectors.

        Parameters
        ----------
        X : list, array, Series or frame of n_samples rows
            As in :meth:`fit`. A missing row is an empty sequence.

        Returns
        -------
        sequences : list of ndarray of shape (l_i, token_dim_)
            One float32 array per row, unpadded.
        """
        check_is_fitted(self)
        return self._transform(X)

    def tokenize(self, texts: Any) -> list[list]:
        """Give the tokens that the rows of each array from :meth:`transform` stand for.

        Parameters
        ----------
        texts : list, array, Series or frame of n_samples rows
            As X in :meth:`fit`.

        Returns
        -------
        tokens : list of list
            Each row's words, word pieces or symbols. A missing symbol is None.
        """
        check_is_fitted(self)
        return self._tokenize(texts)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "format_version_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.allow_nan = True
        tags.input_tags.two_d_array = False
        tags.transformer_tags.preserves_dtype = []
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Paths become strings, which skops and other operating systems can open."""
        state = super().__getstate__()
        paths = {name: str(value) for name, value in state.items() if isinstance(value, Path)}
        return state | paths | {"_paths": list(paths)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        version = state.get("format_version_", FORMAT_VERSION)
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved in format {version}, but the installed "
                f"sktransformer reads formats up to {FORMAT_VERSION}. Upgrade sktransformer."
            )
        state = dict(state)
        super().__setstate__(state | {name: Path(state[name]) for name in state.pop("_paths", ())})

    def _forget_fit(self) -> None:
        """Called first in `fit`, so that a failed fit leaves an unfitted transformer."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)


def is_ordered_collection(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | Set)


def as_string(value: str | bytes, row: int) -> str:
    """Return a plain `str` that can be written as UTF-8."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # a lone surrogate becomes "?"
    try:
        return value.decode()
    except UnicodeDecodeError as error:
        raise ValueError(f"Row {row} of X holds bytes that are not UTF-8. Decode them.") from error


def read_rows(X: Any) -> list[Any]:
    """Return one object per row: a one-column table gives its cells, a wider table lists."""
    if isinstance(X, str | bytes):
        raise ValueError(f"X is a single string, {X[:30]!r}, and not a list of rows. Pass [X].")
    if (frame := as_frame(X)) is not None:
        X = frame
    elif issparse(X) or not is_ordered_collection(X):
        raise TypeError(f"X is a {type(X).__name__}. Pass a list, an array, a Series or a frame.")
    if len(shape := getattr(X, "shape", (1,))) > 2:
        raise ValueError(f"X has shape {shape}, but must have one or two axes.")
    if len(shape) == 2:
        rows = X.rows() if hasattr(type(X), "rows") else np.asarray(X, object).tolist()
        return [row[0] if len(row) == 1 else row for row in rows]
    for method in ("to_list", "to_pylist"):  # pandas and polars; pyarrow
        if hasattr(type(X), method):
            return getattr(X, method)()
    return list(X)


def read_texts(X: Any) -> list[str]:
    """Return one string per row; a missing text is empty."""
    texts = []
    for row, value in enumerate(read_rows(X)):
        if isinstance(value, list | tuple) and len(value) == 1:  # a column, as nested lists
            value = value[0]
        if not (isinstance(value, str | bytes) or is_missing(value)):
            raise TypeError(
                f"Row {row} of X is {value!r:.60}, but TextEmbedder takes one string or None per "
                "row. Select one column, join words into one string, or convert it with str()."
            )
        texts.append("" if is_missing(value) else as_string(value, row))
    return texts
