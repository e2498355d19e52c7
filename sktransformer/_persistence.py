"""The saved form of a fitted estimator: plain, versioned data.

A saved estimator is its parameters, its public attributes, and the fitted model as nested dicts of
arrays under "_state". No class of ours is named in it, so that they are free to move. Whoever
changes what it means must raise `FORMAT_VERSION`, add a step to `_migrations`, and add a fixture.
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np

from ._data.columns import Column
from ._data.folds import Cuts
from ._data.histories import History
from ._data.reading import Layout
from ._data.scaling import Scaling
from ._data.targets import Classes, Labels, Quantities
from ._data.text import TextColumns
from ._data.transform import InputTransform
from ._fitted import FittedModel, Origin
from ._migrations import MIGRATIONS, Plain
from ._model.constant import Constant
from ._model.domain import Domain
from ._model.features.network import Frozen
from ._model.member import Member
from ._model.mixture import Mixture
from ._model.rows.attention import RowAttention
from ._model.rows.lookup import LevelAttention, Repeats
from ._model.transformer.architecture import Architecture
from ._model.transformer.network import Transformer
from ._model.transformer.seeded import Seeded
from ._solvers.adam import TransformerRecipe
from ._solvers.augmentation import Augmentation
from ._solvers.intervals import Errors
from ._solvers.stream import Stream
from .preprocessing import TextEmbedder

FORMAT_VERSION = 3

# A record is saved as a dict of its fields, with one of these names under "record".
RECORDS: dict[str, type] = {
    "architecture": Architecture,
    "augmentation": Augmentation,
    "classes": Classes,
    "column": Column,
    "constant": Constant,
    "cuts": Cuts,
    "domain": Domain,
    "errors": Errors,
    "frozen": Frozen,
    "history": History,
    "labels": Labels,
    "level attention": LevelAttention,
    "layout": Layout,
    "mixture": Mixture,
    "model": FittedModel,
    "origin": Origin,
    "quantities": Quantities,
    "recipe": TransformerRecipe,
    "repeats": Repeats,
    "row attention": RowAttention,
    "scaling": Scaling,
    "seeded": Seeded,
    "stream": Stream,
    "text columns": TextColumns,
    "transform": InputTransform,
    "transformer": Transformer,
}
_NAMES = {record: name for name, record in RECORDS.items()}


def save(attributes: Plain) -> Plain:
    saved: Plain = attributes | {"_format_version": FORMAT_VERSION}
    if model := saved.pop("_fitted", None):
        saved["_state"] = _to_plain(model)
        del saved["architectures_"]  # long, and follows from the networks
    if (path := saved.pop("outer_weights_path_", None)) is not None:
        usual = path.min(axis=1)  # 1 / K at the start, and then mostly 0
        places = np.flatnonzero(path != usual[:, None])
        saved["_path"] = [path.shape[1], usual, places, path.ravel()[places]]
    for name in ("categorical_features", "text_features", "kinds"):
        if hasattr(saved.get(name), "to_numpy"):  # skops cannot save pandas' Index
            saved[name] = np.array(saved[name].to_numpy().tolist())
    if isinstance(saved.get("class_weight"), Mapping):
        saved["_class_weight"] = list(saved.pop("class_weight").items())  # skops alters keys
    return saved


def load(saved: Plain) -> Plain:
    saved = dict(saved)
    version = saved.pop("_format_version")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This model was saved in format version {version}, and this sktransformer reads "
            f"versions up to {FORMAT_VERSION}. Upgrade sktransformer to open it."
        )
    for old in range(version, FORMAT_VERSION):
        saved = MIGRATIONS[old](saved)
    if state := saved.pop("_state", None):
        model = _from_plain(state)
        saved["_fitted"] = model
        if version < FORMAT_VERSION:  # it may lack some, or have them wrong
            saved = model.transform.public_attributes() | saved
        saved |= model.network_attributes()
    if "_path" in saved:
        n_networks, usual, places, values = saved.pop("_path")
        saved["outer_weights_path_"] = np.repeat(usual[:, None], n_networks, axis=1)
        saved["outer_weights_path_"].put(places, values)
    if "_class_weight" in saved:
        saved["class_weight"] = dict(saved.pop("_class_weight"))
    return saved


def _to_plain(value: Any) -> Any:
    if type(value) is TextEmbedder:  # a subclass saves itself
        return {"record": "text embedder", "state": value.__getstate__()}
    if isinstance(value, list) and value and isinstance(value[0], Member):
        return _members_to_plain(value)
    if isinstance(value, list):
        return [_to_plain(item) for item in value]
    if type(value) not in _NAMES:
        return value
    value = value.to_save() if isinstance(value, Member) else value
    names = [f.name for f in fields(value)] if is_dataclass(value) else value._fields
    return {"record": _NAMES[type(value)]} | {n: _to_plain(getattr(value, n)) for n in names}


def _from_plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_from_plain(item) for item in value]
    if not isinstance(value, dict) or "record" not in value:
        return value
    if value["record"] == "text embedder":
        embedder = TextEmbedder()
        embedder.__setstate__(dict(value["state"]))
        return embedder
    if value["record"] == "members":
        return _members_from_plain(value)
    parts = {name: _from_plain(part) for name, part in value.items() if name != "record"}
    return RECORDS[value["record"]](**parts)


def _members_to_plain(members: list[Member]) -> Plain:
    """Members may be very many. Those that differ in little but a seed share one record."""
    numbers: dict[Any, int] = {}
    differences: dict[int, dict[str, list]] = {}
    records, which = list[Plain](), []
    for member in members:
        key, own = member.template()
        if key not in numbers:
            numbers[key] = len(records)
            records.append(_to_plain(member))
        which.append(numbers[key])
        for name, value in own.items():
            differences.setdefault(numbers[key], {}).setdefault(name, []).append(value)
    return {
        "record": "members",
        "records": records,
        "which": np.array(which, np.int32),
        "differences": [
            {name: np.array(values) for name, values in differences.get(number, {}).items()}
            for number in range(len(records))
        ],
    }


def _members_from_plain(saved: Plain) -> list[Member]:
    records, members = _from_plain(saved["records"]), []
    columns = [
        {name: iter(v.tolist() if v.ndim == 1 else v) for name, v in differences.items()}
        for differences in saved["differences"]
    ]
    for number in saved["which"].tolist():
        own = {name: next(values) for name, values in columns[number].items()}
        members.append(replace(records[number], **own) if own else records[number])
    return members
