"""``partial_fit``: the outer weights learn from a batch, and then the networks do."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from ._data.examples import Data
from ._data.preparation import Prepared
from ._families.recipe import HeldOut, Objective, Problem, Recipe, Solution, divergence
from ._families.transformer.network import Transformer, TransformerMember
from ._families.transformer.optimiser import Feeder, Optimiser
from ._families.transformer.seeded import Seeded, as_transformer
from ._families.transformer.training import TransformerRecipe
from ._model.member import Member
from ._model.projections import onto_ball
from ._paper import descent as pgd
from ._runtime.parallel import workers
from ._runtime.progress import Progress
from ._selection.outer_weights import descend
from ._settings import Settings

PASSES = 3  # over each batch
BATCH_SIZE = 64
WARM_UP, HALF_LIFE = 20, 4000  # steps; the rate falls as one over the root of the steps
MEMORY = 0.1  # the average of the weights reaches back about this share of the steps so far
OUTER_MEMORY = 1000  # rows
# Networks whose outputs lie far apart are steep, so "pgd" divides its steps by this many variances.
DAMPING = 2.0
PGD_ROWS = 32  # of a batch, for each step of "pgd"


@dataclass(frozen=True)
class Stream:
    """All that the next call needs, beside the mixture. It does not grow."""

    recipes: list[TransformerRecipe]
    moments: list[Array | None]  # each network's latest weights, and Adam's two sums
    n_steps: list[int]  # each network's, since those sums began
    n_calls: int = 0
    n_rows: float = 0.0
    weight: float = 0.0  # of those rows


class Batch(NamedTuple):
    data: Data
    n_effective: float
    outputs: Array | None  # (K, n, C), before the networks learn from it; None in the first call


Update = Callable[[Problem, Batch, Stream, Settings], tuple[Solution, Stream]]


def advance(
    problem: Problem,
    batch: Prepared,
    w: Array | None,
    state: Stream | None,
    settings: Settings,
    update: Update,
) -> tuple[Solution, Stream]:
    """``w`` is None in the first call, which makes the networks."""
    objective, examples, networks = problem.objective, batch.data.train, list(problem.existing)
    size = len(problem.seeds)
    state = state or Stream(_continued(problem.recipes, networks), [None] * size, [0] * size)
    n_rows, weight = state.n_rows + batch.n_copies, state.weight + batch.total_weight
    state = replace(state, n_calls=state.n_calls + 1, n_rows=n_rows, weight=weight)
    # The batch counts as so many rows of the usual weight, unless a few rows are very heavy.
    n_effective = min(batch.total_weight / weight * n_rows, 8 * batch.n_distinct + 256)
    if w is None:
        return update(problem, Batch(Data(examples, None), n_effective, None), state, settings)

    # Of very many seeded networks, only those that the first call has chosen go on.
    is_idle = (w == 0) & [isinstance(n, Seeded) and n.focus is not None for n in networks]
    pool = np.sort(np.argsort(is_idle, kind="stable")[: max(np.sum(~is_idle), pgd.MANY)])
    existing, seeds = ([items[k] for k in pool] for items in (networks, problem.seeds))
    mixture = objective.mixture(existing, w[pool])
    outputs = mixture.network_outputs(examples.rows, objective.engine).swapaxes(0, 1)
    if not np.isfinite(outputs[w[pool] > 0]).all():
        raise divergence(settings.learning_rate)
    scores = np.tensordot(w[pool], outputs := np.nan_to_num(outputs), 1)
    problem = replace(problem, existing=existing, seeds=seeds, w=w[pool])
    new, state = update(problem, Batch(Data(examples, None), n_effective, outputs), state, settings)

    w, path = np.zeros(size), new.outer_weights_path
    for k, network, share in zip(pool, new.mixture.networks, new.mixture.weights, strict=True):
        networks[k], w[k] = network, share
    if path is not None:
        path = np.zeros((len(path), size))
        path[:, pool] = new.outer_weights_path
    loss = objective.loss.total(scores, examples.targets, examples.row_weights)[0]
    new = replace(new, mixture=objective.mixture(networks, w), outer_weights_path=path)
    return replace(new, held_out_loss=loss, held_out=HeldOut(examples, scores)), state


def _continued(recipes: Sequence[Recipe], networks: list[Member]) -> list[TransformerRecipe]:
    """A fit, or an earlier release, may have made other kinds. Each trains like the nearest."""
    known = [recipe for recipe in recipes if isinstance(recipe, TransformerRecipe)]
    continued = {}
    for n in networks:
        if known and isinstance(n, TransformerMember) and n.team not in continued:
            nearest = max(known, key=lambda r: (r.view == n.view, r.kind == n.kind))
            continued[n.team] = nearest.like(n)
    return list(continued.values()) if networks else known


def _reweighed(problem: Problem, batch: Batch, memory: float) -> Array:
    """w after this batch, if its old value counts as much as ``memory`` rows."""
    assert problem.w is not None and batch.outputs is not None
    loss, w = problem.objective.loss, problem.w
    pull = memory * float(np.square(batch.data.train.row_weights).sum())
    return descend(loss, batch.outputs, batch.data.train, w, (pull, pull), 0 * w)


def update_by_pgd(
    problem: Problem, batch: Batch, state: Stream, settings: Settings
) -> tuple[Solution, Stream]:
    damping, w = 1.0, None
    if batch.outputs is not None:
        damping = max(DAMPING * float(batch.outputs.var(axis=0).mean()), 1)
        w = _reweighed(problem, batch, OUTER_MEMORY * damping)
    n_steps = min(math.ceil(batch.n_effective / PGD_ROWS), 20)
    chooses = w is None and len(problem.seeds) > pgd.MANY  # which takes as many steps as ``fit``
    recipes = [r if chooses else replace(r, n_steps=n_steps) for r in state.recipes]
    scale = min(batch.n_effective / PGD_ROWS, 1) / damping
    problem = replace(problem, recipes=recipes, w=w, early_stopping=False, step_scale=scale)
    return pgd.solve(problem, batch.data, settings.n_jobs, False), state


def update_by_adam(
    problem: Problem, batch: Batch, state: Stream, settings: Settings
) -> tuple[Solution, Stream]:
    objective, networks = problem.objective, list(problem.existing)
    if problem.w is None:
        spares = (recipe.untrained(s) for recipe, s in zip(cycle(state.recipes), problem.seeds))
        networks = [replace(network, is_spare=False) for network in spares]
        w = np.full(len(networks), 1 / len(networks) / objective.loss.temperature)
    else:
        w = _reweighed(problem, batch, OUTER_MEMORY)
    size, moments, n_steps = settings.batch_size or BATCH_SIZE, [*state.moments], [*state.n_steps]
    recipes = {r.untrained(0).team: replace(r, batch_size=size) for r in state.recipes}
    jobs, curves, threads = {}, [], objective.engine.RELEASES_GIL
    for k, n in enumerate(networks):
        if n.team in recipes and n.radius and not n.is_spare:
            seed = problem.seeds[k], state.n_calls
            jobs[k] = as_transformer(n), recipes[n.team], moments[k], n_steps[k], seed
    task = partial(_take_steps, objective=objective, n_effective=batch.n_effective)
    with Progress() as progress, workers(batch.data, progress, settings.n_jobs, threads) as run:
        for k, (network, moments[k], curve) in zip(jobs, run(task, jobs.values()), strict=True):
            if not np.isfinite(curve).all():
                raise divergence(settings.learning_rate)
            networks[k] = replace(network, tables=recipes[network.team].tables)
            n_steps[k] += len(curve)
            curves.append(curve)
    curve = np.mean(curves, axis=0) if curves else np.empty(0)
    state = replace(state, moments=moments, n_steps=n_steps)
    return Solution(objective.mixture(networks, w), curve), state


def _take_steps(
    data: Data,
    progress: Progress,
    network: Transformer,
    recipe: TransformerRecipe,
    moments: Array | None,
    n_taken: int,
    seed: tuple[int, int],
    objective: Objective,
    n_effective: float,
) -> tuple[Transformer, Array, Array]:
    """The network with its averaged weights, its new moments, and the steps' losses."""
    assert recipe.learning_rate is not None
    n_batches = PASSES * n_effective / recipe.batch_size
    size, count = min(recipe.batch_size, len(data.train.targets)), max(round(n_batches), 1)
    rate = recipe.learning_rate * min(n_batches, 1) ** 0.5  # a step on fewer rows is noisier
    recipe = replace(recipe, batch_size=size, radius=network.radius)
    optimiser = Optimiser(recipe, network.initial_weights, objective)
    latest, _, sums, square_sums, _ = optimiser.state
    latest[:], sums[:], square_sums[:] = (network.weights, 0, 0) if moments is None else moments
    optimiser.n_steps, feeder = n_taken, Feeder(recipe, data.train, data.train.weights, seed)
    weights, age, curve = network.weights, network.n_steps, []
    for first in range(0, count, feeder.steps_per_block):
        progress.check()
        steps = 1 + np.arange(min(feeder.steps_per_block, count - first))
        rates = rate * np.minimum((optimiser.n_steps + steps) / WARM_UP, 1)
        rates /= np.sqrt(1 + 3 * (age + steps) / HALF_LIFE)
        curve.append(optimiser.run(*feeder.draw(len(steps)), rates))
        age += len(steps)
        share = np.float32(min(len(steps) / min(MEMORY * age, HALF_LIFE), 1))
        weights = share * latest + (1 - share) * weights
    weights = onto_ball(weights, network.initial_weights, network.radius)
    moments = np.array([latest, sums, square_sums])
    return replace(network, weights=weights, n_steps=age), moments, np.concatenate(curve)
