"""What ``fit`` learned about X: how to read it, and how to scale it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray as Array

from .._checks import warn
from .._model.views import TABLE, Sequences, Views
from .expansion import Expansion, Summary
from .names import check_names, check_order
from .reading import Layout, Reader, read_like
from .scaling import Scaling, standardise


@dataclass(frozen=True)
class InputTransform:
    layout: Layout
    names: list[str] | None  # of the columns
    scaling: Scaling | None
    expansions: Sequence[Expansion] = ()
    labels: Sequence[str] = ()  # of a frame whose columns are not named by strings
    # For each column of dates, its latest standardised value in training, if later ones should warn.
    latest: Array | None = None

    def read(self, X: Any, estimator: str, name: str = "X") -> Reader:
        """Check that X is like the training input."""
        check_names(X, self.names, estimator)
        check_order(X, self.labels)
        return read_like(X, self.layout, estimator, name)

    def rows(self, X: Reader, which: slice | Array) -> Views:
        """These rows as the networks see them, packed."""
        return self.expand(self.parse(X, which))

    def parse(self, X: Reader, which: slice | Array) -> Views:
        """The standardised rows, beside the words and events that a table's cells hold."""
        parsed = Views({self.layout.view: standardise(X.take(which), self.scaling)})
        for expansion in self.expansions:
            parsed |= expansion.parse(X, which)
        return parsed

    def expand(self, parsed: Views) -> Views:
        """The table gets the summaries of those words and events, and they become further views."""
        if not self.expansions:
            return parsed
        columns, views, dtype = [parsed[TABLE].as_table()], {}, parsed[TABLE].values.dtype
        for expansion in self.expansions:
            summaries, own = expansion.expand(parsed)
            columns.append(summaries)
            views |= {
                name: v._replace(values=v.values.astype(dtype, copy=False))
                for name, v in own.items()
            }
        return Views({TABLE: Sequences.of_table(np.hstack(columns, dtype=dtype))} | views)

    @property
    def summaries(self) -> list[Summary]:
        return [summary for expansion in self.expansions for summary in expansion.summaries]

    @property
    def owners(self) -> Array:
        """For each token of a table, the number of the user's column that it comes from."""
        own = np.repeat(np.arange(self.layout.n_tokens), self.layout.widths)
        return np.append(own, [summary.owner for summary in self.summaries]).astype(np.intp)

    def code_counts(self, view: str) -> Array:
        """The number of codes at each token of a table, or in each channel of events; else none."""
        if view == TABLE:
            return np.append(self.layout.code_counts, [s.n_codes for s in self.summaries]).astype(
                np.intp
            )
        found = (expansion.code_counts(view) for expansion in self.expansions)
        return next((counts for counts in found if counts is not None), np.zeros(0, np.intp))

    def dates(self, rows: Views) -> Array:
        """The (n, columns of dates) standardised times of packed rows."""
        return rows.main.as_table()[
            :, list(map(self.layout.token_of, self.layout.columns_of("datetime")))
        ]

    def warn_if_later(self, earliest: Array) -> None:
        """``earliest`` has the least of `dates` in a batch."""
        for j in np.flatnonzero(earliest > self.latest + 1e-5)[:1]:  # type: ignore[operator]
            number = self.layout.columns_of("datetime")[j]
            name = self.names[number] if self.names else number
            warn(
                f"Every row of X is later in column {name!r} than all the training rows, so the "
                "model may be far worse here than its held-out rows suggested. To predict later "
                f"rows from earlier ones, fit with time_feature={name!r}. time_feature=None "
                "silences this warning."
            )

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
