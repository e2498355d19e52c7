"""Fitting, as a function from parameters and data to fitted attributes.

Nothing here touches the estimator, so a fit that fails or is interrupted leaves it as it was.
"""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from ._input.merging import hash_rows
from ._input.preparation import Prepared
from ._input.reading import Layout
from ._parameters import resolve_beta
from ._persistence import FittedState
from ._presets import make_recipes
from ._training import engine as engines
from ._training import ensemble, pgd
from ._training.mixture import Problem, Solution, divergence, mixture_outputs

# These may differ between warm starts. The effects of beta and class_weight are compared instead.
_FREE = {"n_networks", "warm_start", "engine", "n_jobs", "random_state", "verbose", "class_weight"}
# The fields of an architecture that are public.
_SHOWN = ["kind", "encoding", "attention", "readout", "layer_norm", "n_layers", "n_heads"]
_SHOWN += ["d_model", "d_key", "d_ff", "d_readout", "n_tokens", "group"]


def fit_mixture(
    chosen: dict[str, Any], prepared: Prepared, layout: Layout, previous: FittedState | None
) -> dict[str, Any]:
    """The fitted attributes. ``chosen`` holds the parameters that are not "auto"."""
    beta = resolve_beta(chosen, prepared.n_effective)
    settings = {name: chosen[name] for name in chosen.keys() - _FREE} | {"beta": beta}
    if previous is None:
        seed = int(check_random_state(chosen["random_state"]).randint(2**31 - 1))
    else:
        _check_warm_start(previous, prepared.digest, settings, chosen["n_networks"])
        seed = previous["seed"]
    is_pgd, has_validation = chosen["solver"] == "pgd", prepared.data.validation is not None
    problem = Problem(
        recipes=make_recipes(chosen, prepared),
        existing=previous["networks"] if previous else [],
        seeds=np.random.SeedSequence(seed).generate_state(chosen["n_networks"], np.uint64).tolist(),
        beta=beta,
        early_stopping=chosen.get("early_stopping", has_validation),
        engine=engines.choose(chosen.get("engine", "auto")),
    )
    solve = pgd.solve if is_pgd else ensemble.solve
    solution = solve(problem, prepared.data, chosen["n_jobs"], bool(chosen["verbose"]))
    _check_not_constant(problem, solution, prepared, chosen.get("learning_rate"))

    networks = solution.networks
    attributes = {
        "classes_": prepared.classes,
        "n_features_in_": layout["n_tokens"] * layout["token_dim"],
        "token_dim_": layout["token_dim"],
        "n_tokens_": layout["n_tokens"],
        "beta_": beta,
        "radius_": np.array([network["radius"] for network in networks], float),
        "outer_weights_": solution.outer_weights,
        "architectures_": [{key: n["architecture"][key] for key in _SHOWN} for n in networks],
        "engine_": problem.engine,
        "n_iter_": max(network["n_steps"] for network in networks),
        "loss_curve_": solution.loss_curve,
        "_state": FittedState(
            layout=layout,
            scaling=prepared.scaling,
            networks=networks,
            seed=seed,
            data_digest=prepared.digest,
            settings=dict(sorted(settings.items())),
        ),
    }
    if is_pgd:
        attributes["outer_weights_path_"] = solution.outer_weights_path
    return attributes


def _check_warm_start(
    previous: FittedState, digest: str, settings: dict[str, Any], n_networks: int
) -> None:
    remedy = "or set warm_start=False to fit anew"
    if digest != previous["data_digest"]:
        raise ValueError(
            "warm_start=True needs the same data as the first fit, since the outer weights rely on "
            "knowing which rows each network has seen. Pass the same rows, labels, sample_weight "
            f"and class_weight, {remedy}."
        )
    if n_networks < len(previous["networks"]):
        raise ValueError(
            f"warm_start=True can only add networks, but n_networks={n_networks} is fewer than the "
            f"{len(previous['networks'])} already fitted. Raise n_networks, {remedy}."
        )
    for name in sorted(settings.keys() | previous["settings"].keys()):
        now, before = settings.get(name, "auto"), previous["settings"].get(name, "auto")
        if now != before:
            raise ValueError(
                f"warm_start=True only adds networks, but {name} changed from {before!r} to "
                f"{now!r}. Restore it, {remedy}."
            )


def _check_not_constant(
    problem: Problem, solution: Solution, prepared: Prepared, learning_rate: float | None
) -> None:
    """A step that is too long can kill every unit, or take w to 0, and leave the loss finite."""
    train = prepared.data.train
    others = np.flatnonzero(train.labels != train.labels[0])  # however rare the other classes are
    rows = train.rows.take(np.append(np.arange(min(len(train.labels), 48)), others[:16]))
    engine = engines.load(problem.engine)
    scores = mixture_outputs(engine, solution.networks, solution.outer_weights, rows, problem.beta)
    if not np.isfinite(scores).all():
        raise divergence(learning_rate)
    if np.ptp(scores, axis=0).max() > 1e-6 or not others.size:
        return
    # A constant may also be the right answer: for equal rows, for a rare class under a small beta,
    # or when held-out rows contradict the networks. Blame the step only if training got nowhere.
    last_losses = solution.loss_curve[-10:]
    at_chance = last_losses.size and last_losses.mean() > 0.99 * np.log(len(prepared.classes))
    if learning_rate is not None and at_chance and np.ptp(hash_rows(rows)):
        raise divergence(learning_rate)
    warnings.warn(
        "The fitted model gives every row the same prediction: either X says nothing about y, or "
        "training diverged. Lower learning_rate, raise beta, or use standardize=True if X has very "
        "large or small values.",
        ConvergenceWarning,
        stacklevel=4,
    )
