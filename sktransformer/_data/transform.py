"""What ``fit`` learned about X: how to read it, and how to scale it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy import ndarray as Array

from .._model.views import PAST, SERIES, TABLE, Sequences, Views
from .aggregates import Summary
from .containers import refuse_row_as_series
from .frames import check_names
from .histories import History
from .panel import Panel
from .ranges import Ranges
from .reading import Layout, Reader, grown, read_like
from .relations import Relations
from .scaling import TAIL, Scaling, standardise
from .text import TextColumns

# Columns that become summaries and further views. That takes two steps, so that an explanation can
# swap or shorten the parts in between. `parse` gives the packed words or events, and `parts` the
# user's column that each of those, or each of its channels, is from. `expand` does the rest.
Expansion = History | TextColumns | Panel


@dataclass(frozen=True)
class InputTransform:
    """From X as the user passes it to the views that the networks read."""

    layout: Layout
    scaling: Scaling | None
    names: list[str] | None  # of the columns
    labels: Sequence[str] = ()  # of a frame whose columns are not named by strings
    expansions: Sequence[Expansion] = ()
    relations: Relations | None = None
    ranges: Ranges | None = None  # after ``fit``, for a table

    @property
    def tail(self) -> float:
        """Beyond this, the standardised values are compressed."""
        return TAIL if self.scaling else math.inf

    def read(self, X: Any, estimator: str, name: str = "X") -> Reader:
        """Check that X is like the training input."""
        refuse_row_as_series(X, name, self.layout)
        check_names(X, self.names, self.labels, estimator)
        return read_like(X, self.layout, estimator, name)

    def grown(self, X: Any, estimator: str) -> "InputTransform":
        """With the levels that a later batch of a stream adds. The ranges of a fit end there."""
        return replace(self, layout=grown(self.layout, X, estimator), ranges=None)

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
        """The rows as the networks see them."""
        rows = self._with_summaries(parsed)
        return self.relations.extend(rows) if self.relations else rows

    def _with_summaries(self, parsed: Views) -> Views:
        """Words and events join the table as summaries. They, and wide series, become views too."""
        if not (self.expansions or self.layout.series):
            return parsed
        table = parsed[TABLE].take(slice(None)).as_table()
        blocks = [table]
        views = {}
        for first_column, start, stop in self.layout.series:
            views[f"{SERIES} {first_column}"] = Sequences.of_table(table[:, start:stop].copy())
        for expansion in self.expansions:
            seen = np.hstack(blocks) if expansion is self.panel else table  # it comes last
            summaries, new_views = expansion.expand(parsed, seen)
            blocks.append(summaries)
            for name, view in new_views.items():
                dtype = np.float64 if name == PAST else table.dtype  # which would round a time
                views[name] = view._replace(values=view.values.astype(dtype, copy=False))
        wide_table = Sequences.of_table(np.hstack(blocks, dtype=table.dtype))
        return Views({TABLE: wide_table} | views)

    @property
    def summaries(self) -> list[Summary]:
        """The values that follow the user's columns in the table."""
        summaries = [summary for expansion in self.expansions for summary in expansion.summaries]
        if self.relations:
            pairs = zip(self.related_columns, self.relations.code_counts, strict=True)
            summaries += [Summary(numbers[0], name, n_codes) for (name, numbers), n_codes in pairs]
        return summaries

    @property
    def related_columns(self) -> list[tuple[str, list[int]]]:
        """For each relation: what it is, and the numbers of the user's columns in it."""
        sources = self.relations.sources if self.relations else []
        return [(name, self._value_owners[places].tolist()) for name, places in sources]

    @property
    def _value_owners(self) -> Array:
        return np.repeat(np.arange(self.layout.n_tokens), self.layout.widths)

    @property
    def owners(self) -> Array:
        """For each token of a table, the number of the user's column that it comes from."""
        summary_owners = [summary.owner for summary in self.summaries]
        return np.append(self._value_owners, summary_owners).astype(np.intp)

    def code_counts(self, view: str) -> Array:
        """The number of codes at each token of a table, or in each channel of events; else none."""
        if view == TABLE:
            summary_counts = [summary.n_codes for summary in self.summaries]
            return np.array([*self.layout.code_counts, *summary_counts], int)
        history = self.history(view)
        return np.array(history.code_counts if history else (), int)

    @property
    def panel(self) -> Panel | None:
        """Under ``series_features``."""
        return next((one for one in self.expansions if isinstance(one, Panel)), None)

    def history(self, view: str) -> History | None:
        """The one that gives this view, if any does."""
        for expansion in self.expansions:
            if isinstance(expansion, History) and expansion.view == view:
                return expansion
        return None

    def public_attributes(self) -> dict[str, Any]:
        """What an estimator shows of this."""
        layout = self.layout
        attributes: dict[str, Any] = {
            "structure_": layout.view,
            "n_features_in_": layout.n_tokens * layout.token_dim,
            "n_tokens_": layout.n_tokens,
            "token_dim_": layout.token_dim,
        }
        if layout.is_table:
            attributes["feature_types_"] = np.array(layout.kinds, object)
        if self.scaling:
            attributes["input_centre_"] = self.scaling.centre
            attributes["input_scale_"] = self.scaling.scale
        if self.names:
            attributes["feature_names_in_"] = np.array(self.names, object)
        return attributes
