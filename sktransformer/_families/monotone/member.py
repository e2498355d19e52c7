"""A monotone network: a Transformer on the free columns, and a rising head on the others."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray as Array

from ..._model.member import Forward
from ..._model.views import Sequences
from ..family import Family
from ..transformer.definition import definition as transformer
from ..transformer.network import Composite
from . import head


@dataclass(frozen=True)
class Inputs:
    """How a table is parted between the Transformer and the head."""

    is_hidden: Array  # (columns,) from the Transformer, which sees only whether they have a gap
    places: Array  # (ramps,) the column of each
    ramps: Array  # (4, ramps): low, high, centre and slope, whose sign is that of the constraint

    def free_table(self, table: Array) -> Array:
        return np.where(self.is_hidden, 0 * table, table)

    def ramp_values(self, table: Array) -> Array:
        """(n, ramps). A gap counts as a typical value."""
        low, high, centre, slope = self.ramps.astype(table.dtype)
        return np.nan_to_num((table[:, self.places].clip(low, high) - centre) * slope)


@dataclass(frozen=True, kw_only=True, eq=False)
class Monotone(Composite):
    family = "monotone"

    inputs: Inputs
    head_weights: Array  # flat

    @property
    def head(self) -> head.Head:
        return head.Head.of(self.head_weights, len(self.inputs.places))

    def outputs(self, rows: Sequences, forward: Forward) -> Iterator[tuple[slice, Array]]:
        for part, chunk in rows.chunks(len(self.inputs.is_hidden) + len(self.inputs.places)):
            table = chunk.as_table()
            free = Sequences.of_table(self.inputs.free_table(table))
            encoded = np.vstack([values for _, values in self.encoder.outputs(free, forward)])
            yield part, head.forward(self.head, self.inputs.ramp_values(table), encoded)[0]

    def stored(self) -> dict[str, Array]:
        return {"monotone_hidden": self.head.hidden.T, "monotone_output": self.head.output.T}

    def _description(self) -> dict[str, Any]:
        return self.encoder._description()

    def attention_shape(self, length: int) -> tuple[int, int, int, int]:
        return self.encoder.attention_shape(length)

    def fill_attention(self, out: Array, rows: Sequences) -> None:
        table = rows.take(slice(None)).as_table()
        self.encoder.fill_attention(out, Sequences.of_table(self.inputs.free_table(table)))


def definition(xp: Any, member: Monotone, x: Any, real: Any) -> Any:
    """As dense array code. See `Family.definition`."""
    inputs = member.inputs
    encoded = transformer(xp, member.encoder, x * (1.0 - inputs.is_hidden[:, None]), real)
    ramps = xp.ramps(xp.columns(x[..., 0], inputs.places), inputs.ramps)
    sums = xp.dot(ramps, member.head.hidden.astype(float)) + encoded[:, : head.N_UNITS]
    units = xp.where(sums * head.BENDS.astype(float) > 0, sums, head.LEAK * sums)
    gates = 2 / (1 + xp.exp(-encoded[:, head.N_UNITS : 2 * head.N_UNITS]))
    return encoded[:, 2 * head.N_UNITS :] + xp.dot(units * gates, member.head.output.astype(float))


FAMILY = Family(
    name=Monotone.family,
    kinds=[],  # its members are the students of a fit with ``monotonic_cst``
    records={"monotone": Monotone, "monotone inputs": Inputs},
    definition=definition,
)
