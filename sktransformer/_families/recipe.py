"""How a solver asks a family for a network, and what it gets back."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy import ndarray as Array

from .. import _engines
from .._data.examples import Examples
from .._data.splits import Split
from .._model.losses import Loss
from .._model.member import Member
from .._model.mixture import Mixture
from .._model.views import Sequences, Views
from .._runtime.progress import Progress
from .._settings import Settings
from .profile import Profile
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

    def rows_at_once(self, architecture: Architecture, n_rows: int, n_networks: int = 1) -> int:
        """The size of equal parts of these rows whose tapes suit the engine."""
        length = architecture.n_tokens * architecture.group
        floats = n_rows * n_networks * floats_per_row(architecture, length)
        n_parts = math.ceil(floats / self.engine.PASS_FLOATS)
        return math.ceil(n_rows / n_parts)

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
    seed: int = 0
    network_index: int = 0  # how many networks of its kind come before it
    progress_index: int = 0
    clock: Clock = Clock()
    early_stopping: bool | None = None  # None leaves it to the recipe
    last_step: int | None = None  # where to stop, if other networks have already shown that


class Trained(NamedTuple):
    network: Member
    answers: Array  # (held-out rows, C), truncated; no row's own label has informed its answer
    kept_step: int = 0  # the step whose weights it has
    loss_curve: Array = np.empty(0)  # each step's mini-batch loss
    held_out_curve: Array = np.empty(0)  # the same steps' held-out loss
    is_hurried: bool = False  # ``max_time`` cut it very short
    noise: Array | float = 1.0  # (held-out rows, C) how far off it expects each answer to be


@dataclass(frozen=True, kw_only=True)
class Recipe(ABC):
    """How to make the members of one kind. Each family of member has a subclass."""

    is_closed_form: ClassVar[bool] = False  # it can take a split whose two sides overlap
    follows_time: ClassVar[bool] = False  # so it takes its splits without a domain

    kind: str = ""
    view: str = ""
    is_random: bool = True  # two of its members differ, so their mean is better than one
    stores_rows: bool = False  # whether training rows can be read from its members

    @property
    def name(self) -> tuple[str, str]:
        return self.kind, self.view

    @property
    def is_transformer_encoder(self) -> bool:
        """Whether its members have layers of attention among a row's tokens."""
        return False

    @abstractmethod
    def fit(self, split: Split, progress: Progress, job: Job) -> Trained:
        """A new member, with its answers for the split's held-out rows."""

    def to_serve(self, member: Member) -> Member:
        """A member from a worker, made to share whatever all members of the kind have alike."""
        return member

    def weighed(self, examples: Examples, loss: Loss) -> Examples:
        """Held-out rows, with the weights by which the first kind has all kinds judged."""
        return examples

    def multiply_adds(self, n_rows: int) -> float:
        """Roughly the most work that `fit` may take."""
        return 0.0

    def with_settings(self, settings: Settings, profile: Profile) -> Self:
        """With those of the user's parameters that concern it."""
        return self

    def with_encoding_of(self, member: Member) -> Self:
        """To fit that member again on other rows, with whatever can be kept to save time."""
        return self

    def with_sample(self, sample: Sequences, code_counts: Array) -> Self:
        """With what all its members' encoding learns from a packed sample of the rows."""
        return self


def has_teachers(settings: Settings, recipes: Sequence[Recipe]) -> bool:
    """Whether some of these kinds may not be served: they are not monotone, or keep rows."""
    keep_rows = any(recipe.stores_rows for recipe in recipes)
    return bool(settings.monotonic_cst) or (keep_rows and not settings.store_rows)


def divergence(learning_rate: float | None) -> ValueError:
    rate = "'auto'" if learning_rate is None else f"{learning_rate:g}"
    return ValueError(
        f"Training diverged with learning_rate={rate}: the loss overflowed or never fell. Lower "
        "learning_rate or init_scale, or use standardize=True if X has very large values."
    )
