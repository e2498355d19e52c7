"""What some of a table's columns become beyond values of their own: summaries, and further views."""

from typing import NamedTuple, Protocol

from numpy import ndarray as Array

from .._model.views import Sequences, Views
from .reading import Reader


class Summary(NamedTuple):
    """A column that is appended to the table."""

    owner: int  # the user's column that it comes from
    name: str
    n_codes: int = 0  # 0 for a quantity


class Expansion(Protocol):
    """It works in two steps, so that an explanation can swap or shorten the parts in between."""

    @property
    def parts(self) -> dict[str, list[int]]:
        """The name of each sequence that `parse` returns, and the user's column that it is from, or each channel is."""

    @property
    def summaries(self) -> list[Summary]: ...

    def parse(self, X: Reader, which: slice | Array) -> dict[str, Sequences]:
        """The packed words or events of these rows."""

    def expand(self, parsed: Views) -> tuple[Array, dict[str, Sequences]]:
        """From those and the standardised table: the (n, summaries) values, and the views."""

    def code_counts(self, view: str) -> Array | None:
        """If that view is its own and has codes, their number in each channel."""
