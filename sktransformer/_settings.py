"""The estimators' parameters, checked and typed."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier

from ._checks import AUTO, COUNT, FLAG, NONE, POSITIVE, Rule, check, integers, is_number, words

N_NETWORKS = 16  # for "auto"

_FUNCTION = Rule("a function of n", callable)
_DISTANCE = Rule("a number >= 0", lambda value: is_number(value) and value >= 0)
_DICT = Rule("a dict", lambda value: isinstance(value, Mapping))
_JOBS = Rule("a non-zero integer", lambda value: integers(-math.inf).accepts(value) and value != 0)
_STATE = Rule("a numpy RandomState", lambda value: isinstance(value, np.random.RandomState))
_COLUMNS = Rule("a list of column names or indices, or a mask", lambda v: np.ndim(v) == 1)
_KEYS = Rule("a list of column names or indices", _COLUMNS.accepts)
_KINDS = Rule(
    "a list of the names of kinds",
    lambda v: np.ndim(v) == 1 and len(v) > 0 and all(isinstance(name, str) for name in v),
)
_COLUMN = Rule("a column's name or index", lambda v: isinstance(v, str) or is_number(v, Integral))
_SIGNS = Rule("a dict or an array of -1, 0 and 1", lambda value: _are_signs(value))
_EMBEDDER = Rule("a TextEmbedder", lambda value: hasattr(value, "tokenize"))


def _accepts(*rules: Rule, fixed: bool = True) -> Any:
    """A parameter's rules. A ``fixed`` one may not change within a stream."""
    return field(metadata={"rules": rules, "fixed": fixed})


@dataclass(frozen=True)
class Settings:
    """The parameters as plain Python values, with None for "auto"."""

    n_networks: int = _accepts(AUTO, integers(1, 10**6))  # never None; see `has_auto_size`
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
    series_features: list | None = _accepts(NONE, _KEYS)
    horizon: int | None = _accepts(AUTO, COUNT)
    monotonic_cst: dict | list | None = _accepts(NONE, _SIGNS, fixed=False)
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
    has_auto_time: bool = False  # time_feature is "auto", so a date may serve for later rows
    has_auto_size: bool = False  # n_networks is "auto", so a fit that teaches may take fewer

    @classmethod
    def of(cls, estimator: Any) -> Self:
        """Read attributes, not ``get_params``, which a subclass's ``__init__`` may narrow."""
        values: dict[str, Any] = {}
        for setting in fields(cls):
            if not setting.metadata:
                continue
            if setting.name == "class_weight" and not is_classifier(estimator):
                values[setting.name] = None
                continue
            value = getattr(estimator, setting.name)
            check(setting.name, value, *setting.metadata["rules"])
            values[setting.name] = _plain(value, setting.metadata["rules"])
        if values["solver"] is None:
            values["solver"] = "pgd" if values["preset"] == "paper" else "adam"
        has_auto_size = values["n_networks"] is None
        if has_auto_size:
            values["n_networks"] = N_NETWORKS
        return cls(
            **values,
            has_auto_time=AUTO.accepts(estimator.time_feature),
            has_auto_size=has_auto_size,
        )

    def __post_init__(self) -> None:
        has_other_network = self.preset == "paper" or self.encoding in ("fixed", "window")
        is_practical = not (has_other_network or self.solver == "pgd" or self.radius == 0)
        for name in "monotonic_cst", "series_features":
            if getattr(self, name) is not None and not is_practical:
                raise ValueError(
                    f"{name} needs the practical preset's own networks and solver. Leave preset, "
                    f"solver, encoding and radius at their defaults, or set {name}=None."
                )
        if self.series_features is not None:
            self._check_series()
        elif self.horizon:
            raise ValueError(
                f"horizon={self.horizon} needs series_features. Name the columns that say which "
                "series a row belongs to, or pass series_features=[] for one series."
            )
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

    def _check_series(self) -> None:
        if self.time_feature is None:
            raise ValueError(
                f"series_features={self.series_features} needs a time. Name the column that says "
                "when each row happened in time_feature."
            )
        if self.encoding:
            raise ValueError(
                f"encoding={self.encoding!r} conflicts with series_features. Leave it at 'auto'."
            )
        if self.monotonic_cst:
            raise ValueError(
                "monotonic_cst cannot hold with series_features, since a forecast compares a row's "
                "columns with those of earlier rows. Set one of them to None."
            )

    def beta_for(self, n: float, automatic: float) -> float:
        """The truncation level for n rows."""
        if not callable(self.beta):
            return float(self.beta or automatic)
        value = self.beta(n)
        if not POSITIVE.accepts(value):
            raise ValueError(f"beta({n:g}) returned {value!r}; it must return {POSITIVE.wording}.")
        return float(value)

    def fixed(self) -> dict[str, Any]:
        """What a later call may not change, less whatever is "auto"."""
        values = {f.name: getattr(self, f.name) for f in fields(self) if f.metadata.get("fixed")}
        values["beta"] = None if callable(self.beta) else self.beta
        return {name: value for name, value in sorted(values.items()) if value is not None}


def _are_signs(value: Any) -> bool:
    signs = list(value.values()) if isinstance(value, Mapping) else value
    return np.ndim(signs) == 1 and all(is_number(sign) and sign in (-1, 0, 1) for sign in signs)


def _plain_signs(value: Any) -> dict | list | None:
    """None if nothing is constrained. A Series with names is taken as a dict."""
    if hasattr(value, "to_dict") and all(isinstance(key, str) for key in value.index):
        value = value.to_dict()
    if isinstance(value, Mapping):
        signs = {np.asarray(key).item(): int(sign) for key, sign in value.items()}
        return signs if any(signs.values()) else None
    return list(map(int, value)) if value is not None and any(value) else None


def _plain(value: Any, rules: tuple[Rule, ...]) -> Any:
    """A checked value in Python's own types; None for "auto"."""
    if _SIGNS in rules:
        return _plain_signs(value)
    if _KEYS in rules and value is not None:
        return [np.asarray(item).item() for item in value]
    if _COLUMNS in rules:
        if isinstance(value, str):  # the columns are found automatically
            return None
        return [] if value is None else [np.asarray(item).item() for item in value]
    if _KINDS.accepts(value):
        return sorted(set(map(str, value)))
    if AUTO.accepts(value):
        return None
    return value.item() if isinstance(value, np.generic) else value
