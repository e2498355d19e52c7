"""What every member of the mixture offers, whatever its family."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy import ndarray as Array

from .domain import Domain
from .period import Period
from .views import Sequences

# What an encoding learns from the training inputs before any gradient step, by name.
Tables = dict[str, Array]

# Every entry of ``architectures_`` has these keys. These are the values of a member without layers.
_WITHOUT_LAYERS: dict[str, Any] = {
    "encoding": "none",
    "attention": "none",
    "readout": "none",
    "n_layers": 0,
    "n_heads": 0,
    "d_model": 0,
    "d_key": 0,
    "d_ff": 0,
    "d_readout": 0,
    "layer_norm": False,
    "n_tokens": 1,
    "group": 1,
}


class Forward(Protocol):
    """An engine's forward passes."""

    outputs: Callable[..., Array]  # a Transformer's untruncated (rows, C), given flat weights
    pool_filters: Callable[..., None]
    laplace: Callable[..., None]


@dataclass(frozen=True, kw_only=True, eq=False)
class Member(ABC):
    """One network f_k. Saved models store the fields of each family by name."""

    family: ClassVar[str]
    is_correction: ClassVar[bool] = False  # its output is 0 but where it mends the others'
    varies: ClassVar[bool] = True  # False if its output is the same for every row

    kind: str  # members of one kind are made from one recipe
    view: str  # which view of a row it reads
    radius: float = np.inf  # of the ball around its starting weights
    n_steps: int = 0  # gradient steps taken
    domain: Domain | None = None
    period: Period | None = None
    precision: str = "float64"  # of its sums over stored rows, if it has any

    @property
    def name(self) -> tuple[str, str]:
        """That of its recipe."""
        return self.kind, self.view

    @property
    def stores(self) -> str:
        """What it keeps of the training rows, in a few words; empty if nothing."""
        return ""

    @abstractmethod
    def outputs(self, rows: Sequences, forward: Forward) -> Iterator[tuple[slice, Array]]:
        """A slice of the rows and its untruncated (rows, C) outputs, a chunk at a time."""

    @abstractmethod
    def arrays(self, initial: bool) -> dict[str, Array]:
        """Copies of all that it has learned, or of its start, for ``network_weights``."""

    def _description(self) -> dict[str, Any]:
        return {}

    def describe(self) -> dict[str, Any]:
        """Its entry of ``architectures_``."""
        identity = {"kind": self.kind, "family": self.family, "view": self.view}
        return identity | _WITHOUT_LAYERS | self._description()

    @property
    def team(self) -> Hashable:
        """Members of one team encode a row alike, so that it is encoded once for all of them."""
        return id(self)

    def team_outputs(
        self, team: Sequence[Self], rows: Sequences, forward: Forward
    ) -> Iterator[tuple[int, slice, Array]]:
        """`outputs` of this member's team, each with its place in the team."""
        for part, values in self.outputs(rows, forward):
            for place in range(len(team)):  # by default a team is one member, several times
                yield place, part, values

    def with_domain(self, domain: Domain | None) -> Self:
        """A correction has none: it must see the row as it is."""
        if self.domain is domain or self.is_correction:
            return self
        return replace(self, domain=domain)

    def as_teacher(self) -> Self:
        """The member as it should answer for rows that are made from its own training rows."""
        return replace(self, precision="float32")  # twice as quick, and enough to learn from

    def materialised(self) -> "Member":
        """The member with its arrays, if it keeps only a seed of them."""
        return self

    def cached(self, name: str, make: Callable[[], Any]) -> Any:
        """Unlike ``functools.cached_property`` it takes no lock, which a fork could inherit."""
        key = f"_cached {name}"
        if key not in self.__dict__:
            self.__dict__[key] = make()
        return self.__dict__[key]

    def to_save(self) -> Self:
        """The member without whatever can be computed again."""
        return self

    def template(self) -> tuple[Hashable, dict[str, Any]]:
        """A key, and the only fields in which it may differ from other members with that key."""
        return id(self), {}

    def attention_shape(self, length: int) -> tuple[int, int, int, int]:
        """(layer, head, query, key) of its attention among tokens, for a row of this length."""
        return 0, 0, 1, 1

    def fill_attention(self, out: Array, rows: Sequences) -> None:  # noqa: B027
        """Write each row's attention among tokens into the zeros ``out``."""

    @property
    def sources(self) -> Array:
        """The places, in the X of ``fit``, of the training rows that it attends to."""
        return np.empty(0, np.intp)

    def attention_to_rows(self, rows: Sequences, forward: Forward) -> Iterator[tuple[slice, Array]]:
        """A slice of the rows, and its (rows, sources) attention."""
        return iter(())
