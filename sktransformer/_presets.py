"""From the parameters and the data to one recipe for each kind of network."""

import math
import warnings
from dataclasses import fields
from typing import Any

import numpy as np

from ._input.preparation import Prepared
from ._kinds import Kind, Shape, practical_kinds
from ._network.architecture import Architecture
from ._network.encoding import fit_tables, floats_per_row
from ._network.weights import multiply_adds, n_weights
from ._training.mixture import Recipe

MEMORY_LIMIT = 4 << 30  # bytes of weights and working space
SLOW_FIT = 2e14  # floating-point operations: about an hour on one core

PAPER_KIND: Kind = {
    "kind": "paper",
    "encoding": "fixed",
    "readout": "flatten",
    "layer_norm": False,
    "n_layers": 1,
    "n_heads": 2,
    "d_key": 8,
    "d_ff": 32,
    "d_readout": 32,
    "n_steps": 1000,
    "batch_size": 32,
    "learning_rate": 0.003,
}
PGD_STEPS = 200


def make_recipes(chosen: dict[str, Any], prepared: Prepared) -> list[Recipe]:
    """``chosen`` holds the parameters that the user set, which apply to every kind."""
    shape = describe(prepared)
    if chosen["preset"] == "practical":
        kinds = practical_kinds(shape, chosen.get("encoding"))
    elif chosen.get("encoding", "fixed") == "fixed":
        kinds = [PAPER_KIND]
    else:  # the paper's network behind one of our encodings
        kinds = [practical_kinds(shape, chosen["encoding"])[0] | PAPER_KIND]
    if chosen["solver"] == "pgd":
        kinds = [kind | {"n_steps": PGD_STEPS, "learning_rate": None} for kind in kinds]
    elif chosen.get("radius") == 0:
        kinds = [kind | {"n_steps": 1} for kind in kinds]  # steps could not move the networks
    kinds = [kind | chosen for kind in kinds]
    architectures = [_architecture(kind, shape, chosen) for kind in kinds]
    _check_size(architectures, kinds, shape)
    return [
        Recipe(
            architecture=a,
            tables=fit_tables(a, prepared.sample),
            # By default, far enough for every weight to move by a half.
            **_fields_of(Recipe, {"radius": 0.5 * math.sqrt(n_weights(a))} | kind),
        )
        for a, kind in zip(architectures, kinds, strict=True)
    ]


def describe(prepared: Prepared) -> Shape:
    lengths, sample = prepared.data.train.rows.lengths, prepared.sample
    values = np.nan_to_num(sample.values).astype(np.float64)
    values -= values.sum(axis=0) / max(len(values), 1)
    changes = np.delete(np.diff(values, axis=0, prepend=0), sample.starts[sample.lengths > 0], 0)
    variance = np.mean(values**2) if changes.size else 0
    longest, mean_length = max(int(lengths.max()), 1), max(float(lengths.mean()), 1.0)
    return Shape(
        n_rows=prepared.n_distinct,
        n_effective=prepared.n_effective,
        longest=longest,
        # A few very long rows must not coarsen the rest; their tails share the last position.
        length=min(longest, max(math.ceil(4 * mean_length), longest // 8)),
        n_channels=values.shape[1],
        n_outputs=len(prepared.classes) if len(prepared.classes) > 2 else 1,
        mean_length=mean_length,
        has_common_units=prepared.scaling is None or len(prepared.scaling["scale"]) == 1,
        is_symbolic=bool((np.diff(np.sort(values, axis=0), axis=0) != 0).sum(0).max() <= 1),
        has_missing=prepared.has_missing,
        noise_unit=1.0 if prepared.scaling else math.sqrt(np.sum(values**2) / max(values.size, 1)),
        smoothness=float(1 - np.mean(changes**2) / (2 * variance)) if variance else 0.0,
    )


def _fields_of(record: type, kind: Kind) -> Kind:
    return {field.name: kind[field.name] for field in fields(record) if field.name in kind}


def _architecture(kind: Kind, shape: Shape, chosen: dict[str, Any]) -> Architecture:
    kind = {"n_heads": 4, "missing_flags": shape.has_missing} | kind
    if "d_model" in chosen and "n_heads" not in chosen:
        kind["n_heads"] = math.gcd(kind["n_heads"], kind["d_model"])
    if kind["encoding"] == "fixed":
        kind |= {"group": 1, "window": 1, "stride": 1, "per_position": False, "positional": True}
        kind |= {"missing_flags": False, "d_model": _fixed_width(kind["n_heads"], shape, chosen)}
    length = shape.longest if kind["encoding"] == "fixed" else shape.length
    kind["d_model"] += -kind["d_model"] % kind["n_heads"]
    return Architecture(
        n_outputs=shape.n_outputs,
        n_channels=shape.n_channels,
        n_tokens=-(-length // kind.get("group", 1)),
        **_fields_of(Architecture, kind),
    )


def _fixed_width(n_heads: int, shape: Shape, chosen: dict[str, Any]) -> int:
    """d_model = h * I, where the paper asks for I >= d + l + 4."""
    per_head = shape.n_channels + shape.longest + 4
    d_model = chosen.get("d_model", n_heads * per_head)
    if d_model < n_heads * per_head:
        raise ValueError(
            f"d_model={d_model} is too small for encoding='fixed' (the default of preset='paper'), "
            f"which needs n_heads * (d + l + 4) = {n_heads} * {per_head} = {n_heads * per_head}. "
            "Raise d_model, lower n_heads, or leave d_model at 'auto'."
        )
    return d_model


def _check_size(architectures: list[Architecture], kinds: list[Kind], shape: Shape) -> None:
    """Refuse what cannot fit in memory, and warn of what will take hours, before starting."""
    n_networks, is_pgd = kinds[0]["n_networks"], kinds[0]["solver"] == "pgd"
    size = work = 0.0
    for a, kind in zip(architectures, kinds, strict=True):
        rows_at_once = 1 if is_pgd else kind["batch_size"]
        working = rows_at_once * floats_per_row(a, shape.longest)
        # "pgd" also holds the gradient, the proposed weights and the best weights.
        size = max(size, 4 * (n_networks * n_weights(a) * (5 if is_pgd else 2) + working))
        rows_seen = kind["n_steps"] * (shape.n_rows if is_pgd else kind["batch_size"])
        work += 6 * multiply_adds(a) * rows_seen * n_networks / len(kinds)
    if architectures[0].encoding == "fixed":
        remedy = (
            f"The paper's encoding='fixed' grows with the number of tokens, here {shape.longest}. "
            "Set a larger token_dim, use fewer n_networks, or use preset='practical'."
        )
    else:
        remedy = "Lower n_networks, d_model or batch_size, or reduce the width of X."
    if size > MEMORY_LIMIT:
        raise ValueError(
            f"These n_networks={n_networks} networks would need about {size / 2**30:.1f} GiB of "
            f"memory, and the limit is {MEMORY_LIMIT >> 30} GiB. {remedy}"
        )
    if work > SLOW_FIT:
        warnings.warn(
            f"This fit takes about {work:.0e} operations, which is hours on one core. {remedy}",
            stacklevel=5,
        )
