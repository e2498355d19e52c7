"""The simplest family: the base rate, toward which the mixture can fall back."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray as Array

from .._data.splits import Split
from .._model.member import Forward, Member
from .._model.views import SEQUENCE, TABLE, Sequences
from .._runtime.progress import Progress
from .family import Family, Kind
from .recipe import Job, Recipe, Trained


@dataclass(frozen=True, kw_only=True, eq=False)
class Constant(Member):
    family = "constant"
    varies = False

    scores: Array  # (C,)

    def outputs(self, rows: Sequences, forward: Forward) -> Iterator[tuple[slice, Array]]:
        yield slice(None), np.tile(self.scores, (len(rows.lengths), 1))

    def arrays(self, initial: bool) -> dict[str, Array]:
        bias = np.zeros_like(self.scores) if initial else self.scores.copy()
        return {"readout_output_bias": bias}


@dataclass(frozen=True, kw_only=True)
class ConstantRecipe(Recipe):
    is_closed_form = True

    is_random: bool = False

    def fit(self, split: Split, progress: Progress, job: Job) -> Trained:
        """No row is left out. The constant would then lean away from that row's label, and be so
        easy to beat that noise would look like skill.
        """
        loss = job.objective.loss
        beta = job.objective.beta
        best = loss.best_constant(split.train.targets, split.train.row_weights)
        scores = np.clip(loss.temperature * best, -beta, beta)
        member = Constant(kind=self.kind, view=self.view, scores=scores)
        return Trained(member, np.tile(scores, (split.held_out.n_rows, 1)))


def definition(xp: Any, member: Constant, x: Any, real: Any) -> Any:
    return xp.asarray(member.scores.astype(float))


FAMILY = Family(
    name=Constant.family,
    kinds=[Kind("constant", lambda _: ConstantRecipe(), lambda p: p.view in (TABLE, SEQUENCE))],
    records={"constant": Constant},
    definition=definition,
)
