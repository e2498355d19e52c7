"""Steps that turn an estimator saved in one format into one of the next.

They work on plain data alone, so that they stay valid however the classes change.
"""

from typing import Any

import numpy as np

from .column_migration import with_typed_columns

Plain = dict[str, Any]


def _record(name: str, **fields: Any) -> Plain:
    return {"record": name, **fields}


def _from_format_1(saved: Plain) -> Plain:
    """Its categories were one-hot, and its folds cannot be told from a row alone."""
    added: Plain = {"structure": "auto", "channels_first": False, "max_time": None}
    added |= {"categorical_features": "from_dtype", "text_features": "auto", "text_embedder": None}
    saved = added | saved
    state = saved.get("_state")
    if not state:
        return saved
    layout = dict(state["layout"])
    levels = dict(layout.pop("categories"))
    one_hot = {"kind": "categorical", "one_hot": True, "format_1": True}
    columns = [
        _record("column", **one_hot, levels=levels[j]) if j in levels else _record("column")
        for j in range(layout["n_tokens"] if levels else 0)
    ]
    layout = _record("layout", **layout, columns=columns)
    names = saved.get("feature_names_in_", [])
    scaling = state["scaling"] and _record("scaling", **state["scaling"])
    transform = _record("transform", layout=layout, names=list(names) or None, scaling=scaling)
    whole = [
        _record("network", **n | {"architecture": _record("architecture", **n["architecture"])})
        for n in state["networks"]
    ]
    networks = _record("networks", whole=whole, is_seeded=np.zeros(len(whole), bool), like=[])
    settings = state["settings"] | {"channels_first": False}
    if callable(saved["beta"]) or saved["beta"] == "auto":
        del settings["beta"]
    mixture = {"networks": networks, "weights": saved["outer_weights_"], "beta": saved["beta_"]}
    origin = {"seed": state["seed"], "settings": settings, "cuts": None, "has_validation": False}
    model = _record(
        "model",
        transform=transform,
        mixture=_record("mixture", **mixture),
        task=_record("classes", classes=saved["classes_"]),
        engine=saved["engine_"],
        origin=_record("origin", **origin),
    )
    return saved | {"_state": model, "held_out_loss_": np.nan}


def _from_format_2(saved: Plain) -> Plain:
    """It had one record for every family of member, and no views."""
    added: Plain = dict.fromkeys(["kinds", "time_feature", "init"], "auto")
    saved = {**added, "store_rows": True, "oob_score": False, **saved}
    model = saved.get("_state")
    if not model:
        return saved
    transform = dict(model["transform"])
    layout = transform["layout"] = dict(transform["layout"])
    view = layout["view"] = "table" if layout.pop("is_table") else "sequence"
    layout["columns"] = [column | {"n_time_parts": 7} for column in layout["columns"]]
    text = transform.pop("text", None)
    if text:
        transform["expansions"] = [_text_columns(text, layout["columns"])]
    # Which fold each network held out was not saved, so none can be judged again.
    origin = model["origin"] | {"cuts": None, "temperature": 2.0}
    task = dict(model["task"])
    origin["settings"] = origin["settings"] | {"store_rows": True}
    if task["record"] == "quantities":
        task["loss_name"] = "squared_error" if task["quantile"] is None else "quantile"
        origin["temperature"] = 1.0
    networks = model["mixture"]["networks"]
    n_outputs = [*networks["whole"], *networks["like"]][0]["architecture"]["n_outputs"]
    mixture = model["mixture"] | {"networks": _members(networks, view), "n_outputs": n_outputs}
    model = model | {"transform": transform, "origin": origin, "task": task, "mixture": mixture}
    stream = model.get("stream")
    if stream:
        recipes = [_with_kind(recipe, view) for recipe in stream["recipes"]]
        for recipe in recipes:
            del recipe["max_rows"], recipe["appetite"]
        model["stream"] = stream | {"recipes": recipes}
    return saved | {"_state": model}


def _text_columns(text: Plain, columns: list[Plain]) -> Plain:
    text = dict(text)
    numbers = [j for j, column in enumerate(columns) if column.get("kind") == "text"]
    text["joint_scaling"] = text.pop("word_scaling")
    return text | {"columns": numbers, "word_scalings": [None] * len(numbers)}


def _members(networks: Plain, view: str) -> Plain:
    """Those that were only a seed had one record between them, which now comes last."""
    records = [_member(_with_kind(network, view)) for network in networks["whole"]]
    which = np.where(networks["is_seeded"], len(records), np.cumsum(~networks["is_seeded"]) - 1)
    differences: list[Plain] = [{} for _ in records]
    for seeded in networks["like"]:
        records.append(_with_kind(seeded, view))
        old_names = {"seed": "seeds", "calibration": "calibrations", "n_steps": "n_steps"}
        differences.append({name: networks[old] for name, old in old_names.items()})
    return _record("members", records=records, which=which, differences=differences)


def _with_kind(record: Plain, view: str) -> Plain:
    """The kind and the view were part of the architecture."""
    architecture = dict(record["architecture"])
    view = "words" if architecture.pop("reads_words", False) else view
    return record | {"kind": architecture.pop("kind"), "view": view, "architecture": architecture}


def _member(network: Plain) -> Plain:
    """A network without a hidden read-out was a frozen one."""
    architecture = network["architecture"]
    start = network.pop("initial_weights")
    if architecture["d_readout"]:
        return network | {"record": "transformer", "start": start}
    tables = dict(network["tables"])
    link = tables.pop("link")
    return _record(
        "frozen",
        kind=network["kind"],
        view=network["view"],
        encoding=architecture["encoding"],
        length=None if architecture["readout"] == "mean" else architecture["group"],
        link=link,
        tables=tables,
        readout=network["weights"].reshape(-1, architecture["n_outputs"]),
    )


def _from_format_3(saved: Plain) -> Plain:
    """It had one record for all columns, kept folds for warm starts, and listed no kinds."""
    saved = {"monotonic_cst": None, "series_features": None, "horizon": "auto"} | saved
    model = saved.get("_state")
    if not model:
        return saved
    model = _without_fields(model)
    networks = model["mixture"]["networks"]
    old_origin = model["origin"]
    origin = _record(
        "origin",
        seed=old_origin["seed"],
        settings=old_origin["settings"] | {"n_networks": len(networks["which"])},
        temperature=old_origin["temperature"],
        kinds=list(dict.fromkeys(record["kind"] for record in networks["records"])),
    )
    transform = with_typed_columns(model["transform"])
    return saved | {"_state": model | {"origin": origin, "transform": transform}}


def _without_fields(value: Any) -> Any:
    """Without what format 3 kept for warm starts, and for the choice among networks."""
    if isinstance(value, list):
        return [_without_fields(item) for item in value]
    if not isinstance(value, dict) or "record" not in value:
        return value
    dropped = ["fold", "is_spare", "kept_step", "optimism", "priority", "errors_to_drop"]
    if value["record"] == "text columns":
        dropped = ["digest"]
    if value["record"] == "domain":
        dropped = ["is_timed"]
    if value["record"] == "transform":
        dropped = ["latest"]  # for a warning
    return {name: _without_fields(part) for name, part in value.items() if name not in dropped}


# MIGRATIONS[v] turns a saved estimator of format v into one of format v + 1.
MIGRATIONS = {1: _from_format_1, 2: _from_format_2, 3: _from_format_3}
