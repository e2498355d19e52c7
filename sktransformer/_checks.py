"""Checking arguments, with one form of error: the name, the rule and the value. And warnings."""

import math
import sys
import traceback
import warnings
from collections.abc import Callable
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np


class Rule(NamedTuple):
    """A set of allowed values."""

    wording: str  # completes "The parameter must be ..."
    accepts: Callable[[Any], bool]


def check(name: str, value: Any, *rules: Rule) -> None:
    """Raise unless one of the rules accepts the value."""
    if not any(rule.accepts(value) for rule in rules):
        allowed = " or ".join(rule.wording for rule in rules)
        raise ValueError(f"The {name!r} parameter must be {allowed}; got {name}={value!r}.")


def check_index(name: str, value: Any, count: int) -> int:
    """A position among ``count`` things; negative ones count from the end."""
    wording = integers(0, count - 1).wording  # the message leaves the negative ones out
    check(name, value, Rule(wording, integers(-count, count - 1).accepts))
    return int(value) % count


def integers(low: float, high: float = math.inf) -> Rule:
    """The integers from ``low`` to ``high``, both included."""
    wording = f"an integer >= {low}" if high == math.inf else f"an integer from {low} to {high}"
    return Rule(wording, lambda value: is_number(value, Integral) and low <= value <= high)


def words(*choices: str) -> Rule:
    """Any one of these strings."""
    wording = ", ".join(map(repr, choices))
    return Rule(wording, lambda value: isinstance(value, str) and value in choices)


def is_number(value: Any, kind: type = Real) -> bool:
    """Whether it is a number of this kind. Python counts True and False as such, but we do not."""
    return isinstance(value, kind) and not isinstance(value, bool)


def is_missing(value: Any) -> bool:
    """None, NaN, and pandas' NA and NaT, without importing pandas."""
    if isinstance(value, float | np.floating | Decimal):
        return bool(value != value)  # only NaN differs from itself
    return value is None or type(value).__name__ in ("NAType", "NaTType")


AUTO = words("auto")
NONE = Rule("None", lambda value: value is None)
FLAG = Rule("True or False", lambda value: isinstance(value, bool | np.bool_))
COUNT = integers(1)
SHARE = Rule("a number strictly between 0 and 1", lambda value: is_number(value) and 0 < value < 1)
POSITIVE = Rule("a finite number > 0", lambda value: is_number(value) and 0 < value < math.inf)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn, and point at the user's call: the first frame outside this package."""
    stacklevel = 1  # which means this function
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if not frame.f_globals.get("__name__", "").startswith(__package__):
            break
        stacklevel += 1
    warnings.warn(message, category, stacklevel=stacklevel)
