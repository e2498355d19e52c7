"""What a solver is given, and what it returns."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy import ndarray as Array

from .. import _engines
from .._data.examples import Data, Examples
from .._model.losses import Loss
from .._model.member import Member
from .._model.mixture import Mixture
from .._model.views import Sequences, Views
from .._runtime.progress import Progress
from .transformer.architecture import Architecture
from .transformer.encoding import floats_per_row


@dataclass(frozen=True)
class Objective:
    """What every task of a fit needs to know, besides the data."""

    loss: Loss
    beta: float
    engine_name: str  # a module cannot be sent to a worker

    @property
    def engine(self) -> _engines.Engine:
        return _engines.load(self.engine_name)

    def rows_at_once(self, a: Architecture, n_rows: int, n_networks: int = 1) -> int:
        """The size of equal parts of these rows whose tapes suit the engine."""
        floats = n_rows * n_networks * floats_per_row(a, a.n_tokens * a.group)
        return math.ceil(n_rows / math.ceil(floats / self.engine.PASS_FLOATS))

    def mixture(self, networks: Sequence[Member], w: Array) -> Mixture:
        return Mixture(networks, w, self.beta, self.loss.n_outputs)

    def outputs(self, network: Member, rows: Views) -> Array:
        """One network's truncated (n, C) outputs."""
        return self.mixture([network], np.ones(1)).scores(rows, self.engine)


class Clock(NamedTuple):
    """``max_time``, on the wall clock, which other processes share."""

    deadline: float = math.inf
    allowance: float = math.inf  # seconds for one network

    @property
    def left(self) -> float:
        return self.deadline - time.time()


class Job(NamedTuple):
    """One network to make."""

    objective: Objective
    number: int = 0  # in the progress bar
    seed: int = 0
    turn: int = 0  # how many networks of its kind came before
    clock: Clock = Clock()
    early_stopping: bool | None = None  # None leaves it to the recipe
    last_step: int | None = None  # where to stop, if other rows have already shown that


class Trained(NamedTuple):
    network: Member
    unseen: Array  # which of the judged rows it did not learn from
    outputs: Array  # (those rows, C), truncated
    loss_curve: Array = np.empty(0)  # each step's mini-batch loss
    held_out_curve: Array = np.empty(0)  # the same steps' held-out loss
    is_hurried: bool = False  # ``max_time`` cut it very short

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.outputs).all())


class HeldOut(NamedTuple):
    """The mixture's answers for rows that did not inform them."""

    examples: Examples
    scores: Array


def judge(network: Member, data: Data, objective: Objective) -> Trained:
    """A network with its outputs on the validation rows, or else on the fold that it held out."""
    judged = data.judged(objective.loss.n_outputs)
    unseen = (judged.folds == network.fold) | (data.validation is not None)
    unseen &= not network.is_spare
    return Trained(network, unseen, objective.outputs(network, judged.rows.select(unseen)))


@dataclass(frozen=True, kw_only=True)
class Recipe(ABC):
    """How to make the members of one kind. Each family of member has a subclass."""

    is_weighed: ClassVar[bool] = True  # else it takes its weight in `complete`

    kind: str = ""
    view: str = ""
    priority: float = 1.0  # its claim on further networks; 0 if they would all be the same
    errors_to_drop: float = 2.0  # standard errors by which it may lose the trial, and yet stay
    stores_rows: bool = False  # whether training rows can be read from its members

    @property
    def name(self) -> tuple[str, str]:
        return self.kind, self.view

    @property
    def learns(self) -> bool:
        """Whether its members depend on the targets at all."""
        return True

    @property
    def is_transformer_encoder(self) -> bool:
        """Whether its members have layers of attention among a row's tokens."""
        return False

    @abstractmethod
    def fit(self, data: Data, progress: Progress, job: Job) -> Trained:
        """A new member, with its outputs on rows whose labels it has not used."""

    def judge(self, member: Member, data: Data, progress: Progress, job: Job) -> Trained:
        """The same again, of the member that this job has made from this data before."""
        if member.fold is not None:
            return judge(member, data, job.objective)
        return self.fit(data, progress, job)._replace(network=member)

    def multiply_adds(self, n_rows: int) -> float:
        """Roughly the most work that `fit` may take."""
        return 0.0

    def with_sample(self, sample: Sequences, code_counts: Array) -> Self:
        """With what all its members' encoding learns from a packed sample of the rows."""
        return self

    def within(self, seconds: float) -> Self:
        """For ``max_time``, if its members cannot watch the clock themselves."""
        return self

    def untrained(self, seed: int) -> Member | None:
        """A member that costs nothing, to fill a place that was not needed, if there is one."""
        return None

    def complete(
        self, k: int, mixture: Mixture, held_out: HeldOut | None, data: Data, objective: Objective
    ) -> Mixture:
        """The last word of its member, number k, once the others have been weighed."""
        return mixture


@dataclass(frozen=True)
class Problem:
    objective: Objective
    recipes: Sequence[Recipe]  # one for each kind, the most general first
    existing: list[Member]  # the first networks, from an earlier call; they stay as they are
    seeds: list[int]  # one for each network, the existing ones included
    early_stopping: bool | None = None  # None leaves it to each recipe
    learning_rate: float | None = None  # the user's, for messages
    deadline: float = math.inf
    may_skip: bool = False  # networks that would cost much and add little
    out_of_bag: bool = False  # held-out answers are wanted for as many rows as possible
    earlier: Sequence[Member] = ()  # fitted on other rows; they precede all the networks above
    # Under ``time_feature``: each recipe's weight and last step, as the later rows chose them.
    rehearsal: Sequence[tuple[float, int | None]] = ()
    calibrates: bool = True  # "pgd" scales the paper's start on the training rows
    w: Array | None = None  # given, "pgd" moves the existing networks, and w only at a set rate
    step_scale: float = 1.0  # multiplies the first automatic step of "pgd"

    @property
    def n_fixed(self) -> int:
        return len(self.existing) if self.w is None else 0


@dataclass(frozen=True)
class Solution:
    mixture: Mixture
    loss_curve: Array
    held_out_loss: float = math.nan
    held_out_curve: Array | None = None
    outer_weights_path: Array | None = None
    held_out: HeldOut | None = None  # where nearly all of the mixture could answer
    out_of_bag: HeldOut | None = None  # wherever enough of it could
    is_hurried: bool = False  # as in `Trained`


def divergence(learning_rate: float | None) -> ValueError:
    rate = "'auto'" if learning_rate is None else f"{learning_rate:g}"
    return ValueError(
        f"Training diverged with learning_rate={rate}: the loss overflowed or never fell. Lower "
        "learning_rate or init_scale, or use standardize=True if X has very large values."
    )
