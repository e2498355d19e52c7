"""The simplest member: the base rate, toward which the mixture can fall back."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy import ndarray as Array

from .._model.member import Forward, Member
from .._model.views import Sequences


@dataclass(frozen=True, kw_only=True, eq=False)
class Constant(Member):
    family, varies = "constant", False

    scores: Array  # (C,)

    def outputs(self, rows: Sequences, forward: Forward) -> Iterator[tuple[slice, Array]]:
        yield slice(None), np.tile(self.scores, (len(rows.lengths), 1))

    def arrays(self, initial: bool) -> dict[str, Array]:
        return {"readout_output_bias": self.scores * (not initial)}
