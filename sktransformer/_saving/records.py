"""The saved form of a fitted estimator: plain, versioned data.

A saved estimator is its parameters, its public attributes, and the fitted model as nested dicts of
arrays under "_state". No class of ours is named in it, so that they are free to move. Whoever
changes what it means must raise `FORMAT_VERSION`, add a step to `_migrations`, and add a fixture.
"""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy import ndarray as Array

from .._columns.registry import COLUMN_RECORDS
from .._model.member import Member
from ..preprocessing import TextEmbedder
from .migrations import MIGRATIONS, Plain

FORMAT_VERSION = 4

# A record is saved as a dict of its fields, with one of these names under "record".
_PLACES = {
    "architecture": "_families.transformer.architecture:Architecture",
    "augmentation": "_families.transformer.augmentation:Augmentation",
    "classes": "_data.targets:Classes",
    "constant": "_families.constant:Constant",
    "cuts": "_data.folds:Cuts",
    "domain": "_model.domain:Domain",
    "errors": "_intervals:Errors",
    "frozen": "_families.ridge.member:Frozen",
    "history": "_data.histories:History",
    "labels": "_data.targets:Labels",
    "level attention": "_families.levels.member:LevelAttention",
    "layout": "_data.reading:Layout",
    "mixture": "_model.mixture:Mixture",
    "model": "_fitted:FittedModel",
    "origin": "_fitted:Origin",
    "quantities": "_data.targets:Quantities",
    "recipe": "_families.transformer.training:TransformerRecipe",
    "repeats": "_families.levels.member:Repeats",
    "row attention": "_families.neighbours.member:RowAttention",
    "scaling": "_data.scaling:Scaling",
    "seeded": "_families.transformer.seeded:Seeded",
    "stream": "_stream:Stream",
    "text columns": "_data.text:TextColumns",
    "transform": "_data.transform:InputTransform",
    "transformer": "_families.transformer.network:Transformer",
}
RECORDS = {name: resolve_name(f"sktransformer.{place}") for name, place in _PLACES.items()}
RECORDS |= COLUMN_RECORDS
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
        model = saved["_fitted"] = _from_plain(state)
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
    if not isinstance(value, dict) or not (record := value.get("record")):
        return value
    if record == "text embedder":
        embedder = TextEmbedder()
        embedder.__setstate__(dict(value["state"]))
        return embedder
    parts = {name: _from_plain(part) for name, part in value.items() if name != "record"}
    return [*_members(**parts)] if record == "members" else RECORDS[record](**parts)


def _members_to_plain(members: list[Member]) -> Plain:
    """Members may be very many. Those that differ in little but a seed share one record."""
    groups: dict[Any, tuple[int, Member, list[Plain]]] = {}
    which = np.empty(len(members), np.int32)
    for k, member in enumerate(members):
        key, own = member.template()
        which[k], _, owns = groups.setdefault(key, (len(groups), member, []))
        owns.append(own)
    records, differences = [], []
    for _, first, owns in groups.values():
        records.append(_to_plain(first))
        differences.append({name: np.array([own[name] for own in owns]) for name in owns[0]})
    return {"record": "members", "records": records, "which": which, "differences": differences}


def _members(records: list[Member], which: Array, differences: list[Plain]) -> Iterator[Member]:
    counts = [0] * len(records)
    for number in which.tolist():
        own = {name: values[counts[number]] for name, values in differences[number].items()}
        own = {name: value if value.ndim else value.item() for name, value in own.items()}
        counts[number] += 1
        yield replace(records[number], **own) if own else records[number]
