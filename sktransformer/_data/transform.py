"""What ``fit`` learned about X: how to read it, and how to scale it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray as Array

from .._model.views import WORDS, Sequences, Views
from .names import check_names, check_order
from .reading import Layout, Reader, read_like
from .scaling import Scaling, standardise
from .text import TextColumns


@dataclass(frozen=True)
class InputTransform:
    layout: Layout
    names: list[str] | None  # of the columns
    scaling: Scaling | None
    text: TextColumns | None = None
    labels: Sequence[str] = ()  # of a frame whose columns are not named by strings

    def read(self, X: Any, estimator: str, name: str = "X") -> Reader:
        """Check that X is like the training input."""
        check_names(X, self.names, estimator)
        check_order(X, self.labels)
        return read_like(X, self.layout, estimator, name)

    def rows(self, X: Reader, which: slice | Array) -> Views:
        """These rows as the networks see them, packed."""
        rows = Views({self.layout.view: standardise(X.take(which), self.scaling)})
        return self.with_words(rows, self.text.embed(X.texts(which))) if self.text else rows

    def with_words(self, rows: Views, words: Sequences) -> Views:
        """A packed table, with its texts' words beside it and their sums after its columns."""
        assert self.text is not None
        columns = rows.main.as_table()
        table = np.hstack([columns, self.text.sums(words)], dtype=columns.dtype)
        words = words._replace(values=words.values.astype(table.dtype, copy=False))
        return Views({self.layout.view: Sequences.of_block(table[:, :, None]), WORDS: words})

    @property
    def owners(self) -> Array:
        """For each token of a table, the number of the user's column that it comes from."""
        own = np.repeat(np.arange(self.layout.n_tokens), self.layout.widths)
        sums = np.repeat(self.layout.text_columns, self.text.widths) if self.text else own[:0]
        return np.append(own, sums)

    def public_attributes(self) -> dict[str, Any]:
        """What an estimator shows of this."""
        layout = self.layout
        shown: dict[str, Any] = {
            "structure_": layout.view,
            "token_dim_": layout.token_dim,
            "n_tokens_": layout.n_tokens,
            "n_features_in_": layout.n_tokens * layout.token_dim,
        }
        if layout.is_table:
            kinds = [column.kind for column in layout.columns] or ["numeric"] * layout.n_tokens
            shown["feature_types_"] = np.array(kinds, object)
        if self.scaling:
            shown["input_centre_"], shown["input_scale_"] = self.scaling.centre, self.scaling.scale
        if self.names:
            shown["feature_names_in_"] = np.array(self.names, object)
        return shown


def describe_reading(transform: InputTransform) -> str:
    """For ``verbose``."""
    layout = transform.layout
    if not layout.is_table:
        return f"X is read as sequences, with l <= {layout.n_tokens} and d = {layout.token_dim}."
    names: dict[str, list[str]] = {}
    for j, kind in enumerate(transform.public_attributes()["feature_types_"]):
        names.setdefault(kind, []).append(transform.names[j] if transform.names else str(j))
    lines = [
        f"  {kind} ({len(own)}): {', '.join(own[:30] + ['...'] * (len(own) > 30))}"
        for kind, own in names.items()
    ]
    return "\n".join(["X is read as a table.", *lines])
