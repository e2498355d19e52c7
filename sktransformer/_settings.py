"""The estimators' parameters, checked and typed."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any, Self

import numpy as np

from ._checks import AUTO, COUNT, FLAG, NONE, POSITIVE, Rule, check, integers, is_number, words

_FUNCTION = Rule("a function of n", callable)
_DISTANCE = Rule("a number >= 0", lambda value: is_number(value) and value >= 0)
_DICT = Rule("a dict", lambda value: isinstance(value, Mapping))
_JOBS = Rule("a non-zero integer", lambda value: integers(-math.inf).accepts(value) and value != 0)
_STATE = Rule("a numpy RandomState", lambda value: isinstance(value, np.random.RandomState))
_COLUMNS = Rule("a list of column names or indices, or a mask", lambda v: np.ndim(v) == 1)
_KINDS = Rule(
    "a list of the names of kinds",
    lambda v: np.ndim(v) == 1 and len(v) > 0 and all(isinstance(name, str) for name in v),
)
_COLUMN = Rule("a column's name or index", lambda v: isinstance(v, str) or is_number(v, Integral))
_EMBEDDER = Rule("a TextEmbedder", lambda value: hasattr(value, "tokenize"))

# For a subclass that was written before these existed, and so never sets them.
ABSENT: dict[str, Any] = dict.fromkeys(["kinds", "structure", "init"], "auto")
ABSENT |= {"text_features": "auto", "time_feature": "auto", "categorical_features": "from_dtype"}
ABSENT |= {"store_rows": True, "channels_first": False, "oob_score": False}


def _accepts(*rules: Rule, fixed: bool = True) -> Any:
    """A parameter's rules. A ``fixed`` one may not change between warm starts."""
    return field(metadata={"rules": rules, "fixed": fixed})


@dataclass(frozen=True)
class Settings:
    """The parameters as plain Python values, with None for "auto"."""

    n_networks: int = _accepts(integers(1, 10**6), fixed=False)
    beta: float | Callable[[float], float] | None = _accepts(AUTO, POSITIVE, _FUNCTION)
    n_steps: int | None = _accepts(AUTO, integers(1, 10**8))
    preset: str = _accepts(words("practical", "paper"))
    kinds: str | list[str] | None = _accepts(words("auto", "transformers"), _KINDS)
    store_rows: bool = _accepts(FLAG)
    token_dim: int | None = _accepts(AUTO, COUNT)
    structure: str | None = _accepts(words("auto", "table", "sequence"))
    channels_first: bool = _accepts(FLAG)
    categorical_features: list | None = _accepts(words("from_dtype"), NONE, _COLUMNS)
    text_features: list | None = _accepts(AUTO, NONE, _COLUMNS)
    time_feature: str | int | None = _accepts(AUTO, _COLUMN, NONE)
    text_embedder: Any = _accepts(NONE, _EMBEDDER, fixed=False)
    attention: str = _accepts(words("hardmax", "softmax"))
    n_layers: int | None = _accepts(AUTO, COUNT)
    n_heads: int | None = _accepts(AUTO, COUNT)
    d_model: int | None = _accepts(AUTO, COUNT)
    d_key: int | None = _accepts(AUTO, COUNT)
    d_ff: int | None = _accepts(AUTO, COUNT)
    d_readout: int | None = _accepts(AUTO, COUNT)
    init_scale: float = _accepts(POSITIVE)
    init: str | None = _accepts(words("auto", "random", "calibrated"))
    encoding: str | None = _accepts(words("auto", "fixed", "linear", "window", "bins"))
    readout: str | None = _accepts(words("auto", "flatten", "mean", "max"))
    layer_norm: bool | None = _accepts(AUTO, FLAG)
    standardize: bool = _accepts(FLAG)
    solver: str = _accepts(words("auto", "pgd", "adam"))  # never None: the preset decides it
    learning_rate: float | None = _accepts(AUTO, POSITIVE)
    batch_size: int | None = _accepts(AUTO, COUNT)
    radius: float | None = _accepts(AUTO, _DISTANCE)
    early_stopping: bool | None = _accepts(AUTO, FLAG)
    oob_score: bool = _accepts(FLAG, fixed=False)
    max_time: float | None = _accepts(NONE, POSITIVE, fixed=False)
    class_weight: Mapping | str | None = _accepts(NONE, words("balanced"), _DICT, fixed=False)
    warm_start: bool = _accepts(FLAG, fixed=False)
    engine: str | None = _accepts(words("auto", "numpy", "numba"), fixed=False)
    n_jobs: int | None = _accepts(NONE, _JOBS, fixed=False)
    random_state: Any = _accepts(NONE, integers(0, 2**32 - 1), _STATE, fixed=False)
    verbose: int = _accepts(FLAG, integers(0), fixed=False)
    warns_of_later_rows: bool = False  # time_feature is "auto", which otherwise acts as None

    @classmethod
    def of(cls, estimator: Any) -> Self:
        """Read attributes, not ``get_params``, which a subclass's ``__init__`` may narrow."""
        values: dict[str, Any] = {}
        for setting in (f for f in fields(cls) if f.metadata):
            value: Any = getattr(estimator, setting.name, ABSENT.get(setting.name))
            check(setting.name, value, *setting.metadata["rules"])
            value = value.item() if isinstance(value, np.generic) else value
            if _COLUMNS in setting.metadata["rules"]:
                chosen: Any = None if isinstance(value, str) else () if value is None else value
                value = None if chosen is None else [np.asarray(item).item() for item in chosen]
            elif _KINDS.accepts(value):
                value = sorted(set(map(str, value)))
            values[setting.name] = None if AUTO.accepts(value) else value
        values["solver"] = values["solver"] or ("pgd" if values["preset"] == "paper" else "adam")
        is_time_unset = AUTO.accepts(getattr(estimator, "time_feature", "auto"))
        return cls(**values, warns_of_later_rows=is_time_unset)

    def __post_init__(self) -> None:
        if self.solver == "pgd" and self.batch_size:
            raise ValueError(
                f"batch_size={self.batch_size} conflicts with solver='pgd' (the default of "
                "preset='paper'), which uses all rows in each step. Leave batch_size at 'auto', or "
                "use solver='adam'."
            )
        if (self.d_model or 0) % (self.n_heads or 1):
            raise ValueError(
                f"d_model={self.d_model} must be a multiple of n_heads={self.n_heads}, since the "
                "heads share the width equally. Change one, or leave it at 'auto'."
            )
        if self.structure == "table" and (self.token_dim or 1) > 1:
            raise ValueError(
                f"token_dim={self.token_dim} cuts a row into a sequence, which conflicts with "
                "structure='table'. Leave one of them at 'auto'."
            )

    @property
    def shapes_networks(self) -> bool:
        """Whether the user asks for something that a network without layers cannot be."""
        sizes = self.n_layers, self.n_heads, self.d_model, self.d_key, self.d_ff, self.d_readout
        others = self.encoding, self.readout, self.layer_norm, self.radius
        is_set = any(value is not None for value in sizes + others)
        return is_set or self.init_scale != 1 or self.solver == "pgd"

    def beta_for(self, n: float, papers: float) -> float:
        """The truncation level for n rows, given the paper preset's."""
        if not callable(self.beta):
            return float(self.beta or (1.0 if self.preset == "paper" else 3.0) * papers)
        if not POSITIVE.accepts(value := self.beta(n)):
            raise ValueError(f"beta({n:g}) returned {value!r}; it must return {POSITIVE.wording}.")
        return float(value)

    def fixed(self) -> dict[str, Any]:
        """What a later call may not change, less whatever is "auto"."""
        values = {f.name: getattr(self, f.name) for f in fields(self) if f.metadata.get("fixed")}
        values["beta"] = None if callable(self.beta) else self.beta
        return {name: value for name, value in sorted(values.items()) if value is not None}
