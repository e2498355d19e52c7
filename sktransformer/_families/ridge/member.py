"""A frozen network: its encoding, its linear read-out, and a rising link after that."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from ..._model.member import Forward, Member, Tables
from ..._model.views import Sequences
from . import exemplars, filters, intervals, line, ngrams, points, shapelets
from .link import apply_link


class Encoding(NamedTuple):
    # From the training rows' block, a size and the recipe's tables, to its own tables.
    # None if only saved models have this encoding.
    draw: Callable[[Any, int, np.random.Generator, Tables], Tables] | None
    # From those tables, a block and a way to pool filters, to (n, F) features.
    features: Callable[[Tables, Any, filters.Pool], Array]
    block: Callable[[Sequences, int], Any] = Sequences.stretched  # mostly an (n, l, d) array
    needs_scaling: bool = False  # the features differ in size for no reason
    stores: str = ""  # as in `Member`
    # The first features, if the rest are the vectors of a table's levels, and are read linearly.
    numbers: Callable[[Tables, Array], Array] | None = None


ENCODINGS = {
    "shares": Encoding(filters.draw_thresholds, filters.proportions, needs_scaling=True),
    "winners": Encoding(filters.draw_winners, filters.winners, needs_scaling=True),
    "shapelets": Encoding(shapelets.draw, shapelets.matches, needs_scaling=True),
    "intervals": Encoding(intervals.draw, intervals.quantiles, needs_scaling=True),
    "exemplars": Encoding(
        None, exemplars.attention, lambda rows, _: rows, stores="training events"
    ),
    "n-grams": Encoding(ngrams.draw, ngrams.weighted, ngrams.counts),
    "values": Encoding(
        partial(points.draw, room=line.ONE_HOT_ROOM), points.coordinates, numbers=points.numbers
    ),
    "line": Encoding(line.draw, line.coordinates, numbers=line.numbers),
    "prototypes": Encoding(points.draw, points.coordinates, stores="scaled training rows"),
}


def block_of(rows: Sequences, encoding: str, length: int | None) -> Any:
    """Packed rows, stretched to this length or else pooled, as the encoding takes them."""
    return points.pooled(rows) if length is None else ENCODINGS[encoding].block(rows, length)


@dataclass(frozen=True, kw_only=True, eq=False)
class Frozen(Member):
    family = "frozen"

    encoding: str
    length: int | None  # to which a row is stretched; None if its tokens are pooled
    tables: Tables
    readout: Array  # (F + 1, C); the bias comes last
    link: Array  # see `apply_link`

    @property
    def stores(self) -> str:
        if self.encoding == "shapelets" and "n_pooled" not in self.tables:  # up to format 3
            return "pieces of training series"
        return ENCODINGS[self.encoding].stores

    @property
    def level_scores(self) -> points.LevelScores:
        def fold() -> points.LevelScores:
            return points.LevelScores.of(self.tables, self.readout[:-1].astype(np.float64))

        return self.cached("level scores", fold)

    def outputs(self, rows: Sequences, forward: Forward) -> Iterator[tuple[slice, Array]]:
        n_values = int(rows.lengths.max(initial=0)) * rows.values.shape[1]
        n_features = 512 if self.encoding == "prototypes" else max(len(self.readout), 512)
        n_outputs = self.readout.shape[1]
        n_level_scores = n_outputs * np.count_nonzero(self.tables.get("is_code", 0))
        floats = 2 * (n_features + n_values) + 4 * n_outputs + n_level_scores
        for part, chunk in rows.chunks(floats):
            with np.errstate(all="ignore"):  # callers look for NaN
                block = block_of(chunk, self.encoding, self.length)
                out = apply_link(self.link, self._read_out(block, forward))
            yield part, out

    def _read_out(self, block: Array, forward: Forward) -> Array:
        """Prototypes are read through the Laplace kernel, in a metric that weighs coordinates."""
        tables = self.tables
        readout = self.readout.astype(np.float64)
        encoding = ENCODINGS[self.encoding]
        if encoding.numbers:
            numbers = encoding.numbers(tables, block)
            levels = self.level_scores
            codes = block.reshape(len(block), -1)[:, tables["is_code"]]
            of_levels = levels.scores[levels.places(np, codes).astype(np.intp)].sum(axis=1)
            return numbers @ readout[: numbers.shape[1]] + of_levels + readout[-1]
        features = encoding.features(tables, block, forward.pool_filters)
        if self.encoding != "prototypes":
            return features @ readout[:-1] + readout[-1]

        def make_keys() -> Array:  # not saved: they are several times as large as the rows
            placed = points.coordinates(tables, tables["prototypes"]) * tables["metric"]
            return points.as_keys(placed, points.SOFTENING).astype(self.precision)

        keys = self.cached("keys", make_keys)
        queries = features * tables["metric"]
        return points.kernel_sums(queries, keys, readout[:-1], forward) + readout[-1]

    def arrays(self, initial: bool) -> dict[str, Array]:
        """The read-out starts at zero, and the link as the identity."""
        readout = np.zeros_like(self.readout) if initial else self.readout
        knots = self.link[0]
        values = np.broadcast_to(knots, self.link[1:].shape) if initial else self.link[1:]
        arrays = {f"encoding_{name}": array for name, array in self.tables.items()}
        arrays |= {"readout_output": readout[:-1].T, "readout_output_bias": readout[-1]}
        arrays |= {"link_knots": knots, "link_values": values}
        return {name: np.array(array) for name, array in arrays.items()}

    def _description(self) -> dict[str, Any]:
        length = None if self.encoding == "exemplars" else self.length  # it pools its events
        shape = {"d_model": len(self.readout) - 1, "group": length or 1}
        return {"encoding": self.encoding, "readout": "flatten" if length else "mean"} | shape
