"""The dates for which a network answers, in a mixture that has networks for later rows."""

from typing import Any, NamedTuple

from numpy import ndarray as Array

from .views import TABLE, Views

N_PERIODS = 2  # they share the weight, so within its period a network's output is doubled


class Period(NamedTuple):
    """Outside its period, a network's output is 0. A row without a date is not later."""

    place: int  # of the time in the table
    boundary: float  # the last training time, standardised
    is_later: bool

    def holds(self, rows: Views) -> Array:
        """(n,)."""
        return (rows[TABLE].column(self.place) > self.boundary) == self.is_later

    def definition(self, xp: Any, x: Any, inside: Any, outside: Any) -> Any:
        """One of two (n, any) arrays for each row, as dense array code."""
        later, earlier = (inside, outside) if self.is_later else (outside, inside)
        return xp.where(x[:, self.place, ...] > self.boundary, later, earlier)
