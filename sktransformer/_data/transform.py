"""What ``fit`` learned about X: how to read it, and how to scale it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray as Array

from .._checks import warn
from .._model.views import SERIES, TABLE, Sequences, Views
from .columns import Summary
from .frames import check_names
from .histories import History
from .reading import Layout, Reader, read_like
from .scaling import Scaling, standardise
from .text import TextColumns

# Columns that become summaries and further views. That takes two steps, so that an explanation can
# swap or shorten the parts in between. `parse` gives the packed words or events, and `parts` the
# user's column that each of those, or each of its channels, is from. `expand` does the rest.
Expansion = History | TextColumns


@dataclass(frozen=True)
class InputTransform:
    layout: Layout
    scaling: Scaling | None
    names: list[str] | None  # of the columns
    labels: Sequence[str] = ()  # of a frame whose columns are not named by strings
    expansions: Sequence[Expansion] = ()
    latest: Array | None = None  # of `dates` in training, if later ones should warn

    def read(self, X: Any, estimator: str, name: str = "X") -> Reader:
        """Check that X is like the training input."""
        check_names(X, self.names, self.labels, estimator)
        return read_like(X, self.layout, estimator, name)

    def rows(self, X: Reader, which: slice | Array) -> Views:
        """These rows as the networks see them, packed."""
        return self.expand(self.parse(X, which))

    def parse(self, X: Reader, which: slice | Array, known: Views | None = None) -> Views:
        """The standardised rows, beside the words and events in their cells, unless ``known``."""
        parsed = Views(known or {self.layout.view: standardise(X.take(which), self.scaling)})
        for expansion in self.expansions:
            if not expansion.parts.keys() <= parsed.keys():
                parsed |= expansion.parse(X, which)
        return parsed

    def expand(self, parsed: Views) -> Views:
        """Words and events join the table as summaries. They, and wide series, become views too."""
        if not (self.expansions or self.layout.series):
            return parsed
        columns, views = [table := parsed[TABLE].take(slice(None)).as_table()], {}
        for first_column, start, stop in self.layout.series:
            views[f"{SERIES} {first_column}"] = Sequences.of_table(table[:, start:stop].copy())
        for expansion in self.expansions:
            summaries, own = expansion.expand(parsed, table)
            columns.append(summaries)
            for name, view in own.items():
                views[name] = view._replace(values=view.values.astype(table.dtype, copy=False))
        return Views({TABLE: Sequences.of_table(np.hstack(columns, dtype=table.dtype))} | views)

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
            return np.array([*self.layout.code_counts, *(s.n_codes for s in self.summaries)], int)
        return np.array(history.code_counts if (history := self.history(view)) else (), int)

    def history(self, view: str) -> History | None:
        return next((e for e in self.expansions if isinstance(e, History) and e.view == view), None)

    def dates(self, rows: Views) -> Array:
        """The (n, columns of dates) standardised times of packed rows."""
        tokens = list(map(self.layout.token_of, self.layout.columns_of("datetime")))
        return rows.main.as_table()[:, tokens]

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
        layout, d = self.layout, self.layout.token_dim
        shown: dict[str, Any] = {"structure_": layout.view, "n_features_in_": layout.n_tokens * d}
        shown["n_tokens_"], shown["token_dim_"] = layout.n_tokens, d
        if layout.is_table:
            shown["feature_types_"] = np.array(layout.kinds, object)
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
    lines, names = ["X is read as a table."], transform.names or range(layout.n_tokens)
    for kind in dict.fromkeys(kinds := layout.kinds):
        own = [str(name) for name, other in zip(names, kinds, strict=True) if other == kind]
        lines.append(f"  {kind} ({len(own)}): {', '.join(own[:30] + ['...'] * (len(own) > 30))}")
    return "\n".join(lines)
