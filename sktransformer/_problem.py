"""What a solver is given, and what it returns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy import ndarray as Array

from ._data.examples import HeldOut
from ._families.recipe import Objective, Recipe, has_teachers
from ._model.member import Member
from ._model.mixture import Mixture
from ._settings import Settings


@dataclass(frozen=True)
class Problem:
    objective: Objective
    recipes: Sequence[Recipe]  # one for each kind and view; the first gives the first network
    settings: Settings
    seed: int
    deadline: float = math.inf  # from ``max_time``, on the wall clock

    @property
    def teaches(self) -> bool:
        return has_teachers(self.settings, self.recipes)

    def network_seeds(self, count: int) -> list[int]:
        return np.random.SeedSequence(self.seed).generate_state(count, np.uint64).tolist()


@dataclass(frozen=True)
class Solution:
    mixture: Mixture
    loss_curve: Array
    held_out: HeldOut | None = None
    held_out_curve: Array = field(default_factory=lambda: np.empty(0))
    first_tried: Member | None = None  # the network that gave ``held_out`` its noise
    outer_weights_path: Array | None = None
    is_hurried: bool = False  # ``max_time`` left some kind untried, or cut it very short
    teachers: dict[str, float] = field(default_factory=dict)  # each kind's share in the teaching
