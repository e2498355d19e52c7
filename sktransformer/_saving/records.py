"""The saved form of a fitted estimator: plain, versioned data.

A saved estimator is its parameters, its public attributes, and the fitted model as nested dicts of
arrays under "_state". No class of ours is named in it, so that they are free to move. Whoever
changes what it means must raise `FORMAT_VERSION`, add a step to `migrations`, and add a fixture.
"""

from collections.abc import Hashable, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np
from numpy import ndarray as Array

from .._columns.registry import COLUMN_RECORDS, SPELLING_RECORDS
from .._data.combinations import Combination
from .._data.differences import Differences
from .._data.histories import History
from .._data.panel import Panel
from .._data.ranges import Ranges
from .._data.reading import Layout
from .._data.relations import Relations
from .._data.scaling import Scaling
from .._data.targets import Classes, Labels, Quantities
from .._data.text import TextColumns
from .._data.transform import InputTransform
from .._families.registry import FAMILIES
from .._fitted import FittedModel, Origin
from .._intervals import Errors, Widening
from .._model.domain import Domain, LevelTrends
from .._model.member import Member
from .._model.mixture import Mixture
from .._model.period import Period
from .._scores import Score
from .._stream import Stream
from ..preprocessing import TextEmbedder
from .migrations import MIGRATIONS, Plain

FORMAT_VERSION = 4

# A record is saved as a dict of its fields, with one of these names under "record".
RECORDS: dict[str, type] = {
    "classes": Classes,
    "combination": Combination,
    "differences": Differences,
    "domain": Domain,
    "errors": Errors,
    "history": History,
    "labels": Labels,
    "layout": Layout,
    "level trends": LevelTrends,
    "mixture": Mixture,
    "model": FittedModel,
    "origin": Origin,
    "panel": Panel,
    "period": Period,
    "quantities": Quantities,
    "ranges": Ranges,
    "relations": Relations,
    "scaling": Scaling,
    "score": Score,
    "stream": Stream,
    "text columns": TextColumns,
    "transform": InputTransform,
    "widening": Widening,
}
RECORDS |= COLUMN_RECORDS
RECORDS |= SPELLING_RECORDS
for _family in FAMILIES.values():
    RECORDS |= _family.records
_NAMES = {record: name for name, record in RECORDS.items()}


def save(attributes: Plain) -> Plain:
    saved: Plain = attributes | {"_format_version": FORMAT_VERSION}
    if "_fitted" in saved:
        saved["_state"] = _to_plain(saved.pop("_fitted"))
        del saved["architectures_"]  # long, and follows from the networks
    if "outer_weights_path_" in saved:
        saved["_path"] = _compress_path(saved.pop("outer_weights_path_"))
    for name in ("categorical_features", "text_features", "series_features", "kinds"):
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
    for old_version in range(version, FORMAT_VERSION):
        saved = MIGRATIONS[old_version](saved)
    state = saved.pop("_state", None)
    if state:
        model = _from_plain(state)
        saved["_fitted"] = model
        if version < FORMAT_VERSION:  # it may lack some
            saved = model.transform.public_attributes() | saved
        saved |= model.network_attributes()
    if "_path" in saved:
        saved["outer_weights_path_"] = _expand_path(*saved.pop("_path"))
    if "_class_weight" in saved:
        saved["class_weight"] = dict(saved.pop("_class_weight"))
    return saved


def _compress_path(path: Array) -> list:
    """Each step's least weight, which is 1 / K at the start and then 0, and all that differ."""
    least = path.min(axis=1)
    places = np.flatnonzero(path != least[:, None])
    return [path.shape[1], least, places, path.ravel()[places]]


def _expand_path(n_networks: int, least: Array, places: Array, values: Array) -> Array:
    path = np.repeat(least[:, None], n_networks, axis=1)
    path.put(places, values)
    return path


def _to_plain(value: Any) -> Any:
    if type(value) is TextEmbedder:  # a subclass saves itself
        return {"record": "text embedder", "state": value.__getstate__()}
    if isinstance(value, list) and value and isinstance(value[0], Member):
        return _members_to_plain(value)
    if isinstance(value, list):
        return [_to_plain(item) for item in value]
    if type(value) not in _NAMES:
        return value
    if isinstance(value, Member):
        value = value.to_save()
    names = [field.name for field in fields(value)] if is_dataclass(value) else value._fields
    parts = {name: _to_plain(getattr(value, name)) for name in names}
    return {"record": _NAMES[type(value)]} | parts


def _from_plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_from_plain(item) for item in value]
    if not isinstance(value, dict) or "record" not in value:
        return value
    record = value["record"]
    if record == "text embedder":
        embedder = TextEmbedder()
        embedder.__setstate__(dict(value["state"]))
        return embedder
    parts = {name: _from_plain(part) for name, part in value.items() if name != "record"}
    if record == "members":
        return _members_from_plain(**parts)
    return RECORDS[record](**parts)


def _members_to_plain(members: list[Member]) -> Plain:
    """Members may be very many. Those that differ in little but a seed share one record."""
    numbers: dict[Hashable, int] = {}
    records: list[Plain] = []
    distinct_fields: list[list[Plain]] = []  # for each record, those of each of its members
    which = np.empty(len(members), np.int32)
    for k, member in enumerate(members):
        key, distinct = member.template()
        if key not in numbers:
            numbers[key] = len(records)
            records.append(_to_plain(member))
            distinct_fields.append([])
        which[k] = numbers[key]
        distinct_fields[numbers[key]].append(distinct)
    differences = [
        {name: np.array([distinct[name] for distinct in group]) for name in group[0]}
        for group in distinct_fields
    ]
    return {"record": "members", "records": records, "which": which, "differences": differences}


def _members_from_plain(
    records: list[Member], which: Array, differences: list[Plain]
) -> list[Member]:
    members = []
    n_made = [0] * len(records)
    for number in which.tolist():
        distinct = {}
        for name, values in differences[number].items():
            value = values[n_made[number]]
            distinct[name] = value if value.ndim else value.item()
        n_made[number] += 1
        members.append(replace(records[number], **distinct) if distinct else records[number])
    return members
