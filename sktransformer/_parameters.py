"""What each parameter accepts, and which pairs conflict."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

# A rule is its wording and its test.
Rule = tuple[str, Callable[[Any], bool]]

# beta="auto" is this multiple of log n.
BETA_FACTOR = {"paper": 1.0, "practical": 3.0}


def _is_number(value: Any, kind: type = Real) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _words(*words: str) -> Rule:
    return ", ".join(map(repr, words)), lambda value: isinstance(value, str) and value in words


_AUTO = _words("auto")
_NONE: Rule = "None", lambda value: value is None
_BOOL: Rule = "True, False", lambda value: isinstance(value, bool | np.bool_)
_COUNT: Rule = "an integer >= 1", lambda value: _is_number(value, Integral) and value >= 1
_POSITIVE: Rule = "a finite number > 0", lambda value: _is_number(value) and 0 < value < math.inf
_COUNTS = "n_steps token_dim n_layers n_heads d_model d_key d_ff d_readout batch_size"

RULES: dict[str, list[Rule]] = {
    **{name: [_AUTO, _COUNT] for name in _COUNTS.split()},
    "n_networks": [_COUNT],
    "beta": [_AUTO, _POSITIVE, ("a function of n", callable)],
    "preset": [_words("practical", "paper")],
    "attention": [_words("hardmax", "softmax")],
    "init_scale": [_POSITIVE],
    "encoding": [_words("auto", "fixed", "linear", "window", "bins")],
    "readout": [_words("auto", "flatten", "mean", "max")],
    "layer_norm": [_AUTO, _BOOL],
    "standardize": [_BOOL],
    "solver": [_words("auto", "pgd", "adam")],
    "learning_rate": [_AUTO, _POSITIVE],
    "radius": [_AUTO, ("a number >= 0", lambda value: _is_number(value) and value >= 0)],
    "early_stopping": [_AUTO, _BOOL],
    "class_weight": [_NONE, _words("balanced"), ("a dict", lambda v: isinstance(v, Mapping))],
    "warm_start": [_BOOL],
    "engine": [_words("auto", "numpy", "numba")],
    "n_jobs": [_NONE, ("a non-zero integer", lambda v: _is_number(v, Integral) and v != 0)],
    "random_state": [
        _NONE,
        ("an integer from 0 to 2**32 - 1", lambda v: _is_number(v, Integral) and 0 <= v < 2**32),
        ("a numpy RandomState", lambda value: isinstance(value, np.random.RandomState)),
    ],
    "verbose": [_BOOL, ("an integer >= 0", lambda v: _is_number(v, Integral) and v >= 0)],
}


def resolve(params: dict[str, Any]) -> dict[str, Any]:
    """Check the parameters, and return those that are not "auto", as plain Python values.

    ``solver`` is always among them.
    """
    for name, rules in RULES.items():
        if not any(accepts(params[name]) for _, accepts in rules):
            allowed = " or ".join(wording for wording, _ in rules)
            raise ValueError(
                f"The {name!r} parameter must be {allowed}; got {name}={params[name]!r}."
            )
    chosen = {
        name: params[name].item() if isinstance(params[name], np.generic) else params[name]
        for name in RULES
        if not (isinstance(params[name], str) and params[name] == "auto")
    }
    chosen.setdefault("solver", "pgd" if chosen["preset"] == "paper" else "adam")
    if chosen["solver"] == "pgd" and "batch_size" in chosen:
        raise ValueError(
            f"batch_size={chosen['batch_size']} conflicts with solver='pgd' (the default of "
            "preset='paper'), which uses all rows in each step. Leave batch_size at 'auto', or "
            "use solver='adam'."
        )
    if chosen.get("d_model", 0) % chosen.get("n_heads", 1):
        raise ValueError(
            f"d_model={chosen['d_model']} must be a multiple of n_heads={chosen['n_heads']}, since "
            "the heads share the width equally. Change one, or leave it at 'auto'."
        )
    return chosen


def resolve_beta(chosen: dict[str, Any], n: float) -> float:
    beta = chosen.get("beta", BETA_FACTOR[chosen["preset"]] * math.log(n))
    value = beta(n) if callable(beta) else beta
    if not _POSITIVE[1](value):
        raise ValueError(f"beta({n:g}) returned {value!r}; it must return {_POSITIVE[0]}.")
    return float(value)
