"""``partial_fit``: the outer weights learn from a batch, and then the networks do."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from ._data.examples import Data, Examples, HeldOut
from ._data.preparation import Prepared
from ._families.recipe import Objective, Recipe, divergence
from ._families.transformer.network import Transformer, TransformerMember
from ._families.transformer.optimiser import Feeder, Optimiser
from ._families.transformer.parameters import FREE_RADIUS
from ._families.transformer.seeded import Seeded, as_transformer
from ._families.transformer.training import TransformerRecipe
from ._model.member import Member
from ._model.mixture import Mixture
from ._model.projections import onto_ball
from ._paper.descent import MOST_TRAINED, Start, descend
from ._problem import Problem, Solution
from ._runtime.parallel import workers
from ._runtime.progress import Progress
from ._selection.outer_weights import minimise

PASSES = 3  # over each batch
BATCH_SIZE = 64
WARM_UP = 20  # steps
HALF_LIFE = 4000  # steps, after which the rate has halved; it falls as one over their root
MEMORY = 0.1  # the average of the weights reaches back about this share of the steps so far
OUTER_MEMORY = 1000  # as so many rows the old outer weights count against a batch
# Networks whose outputs lie far apart are steep, so "pgd" divides its steps by this many variances.
DAMPING = 2.0
PGD_ROWS = 32  # of a batch, for each step of "pgd" ...
MAX_PGD_STEPS = 20  # ... up to this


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
    examples: Examples
    n_effective: float  # as how many rows of the usual weight it counts
    # Unless this is the first call: the mixture so far, and its networks' (K, n, C) outputs.
    mixture: Mixture | None = None
    outputs: Array | None = None


def advance(
    problem: Problem, prepared: Prepared, mixture: Mixture | None, state: Stream | None
) -> tuple[Solution, Stream]:
    """``mixture`` is None in the first call, which makes the networks."""
    objective = problem.objective
    examples = prepared.data.train
    update = _update_by_pgd if problem.settings.solver == "pgd" else _update_by_adam
    state = state or _new_stream(problem, mixture)
    state = replace(
        state,
        n_calls=state.n_calls + 1,
        n_rows=state.n_rows + prepared.n_copies,
        weight=state.weight + prepared.total_weight,
    )
    n_effective = prepared.total_weight / state.weight * state.n_rows
    n_effective = min(n_effective, 8 * prepared.n_distinct + 256)  # a few rows may be very heavy
    if mixture is None:
        return update(problem, Batch(examples, n_effective), state)

    active = _active_networks(mixture)
    before = objective.mixture([mixture.networks[k] for k in active], mixture.weights[active])
    outputs = before.network_outputs(examples.rows, objective.engine).swapaxes(0, 1)
    if not np.isfinite(outputs[before.weights > 0]).all():
        raise divergence(problem.settings.learning_rate)
    outputs = np.nan_to_num(outputs)
    solution, state = update(problem, Batch(examples, n_effective, before, outputs), state)

    networks = list(mixture.networks)
    for k, network in zip(active, solution.mixture.networks, strict=True):
        networks[k] = network
    w = np.zeros(len(networks))
    w[active] = solution.mixture.weights
    path = None
    if solution.outer_weights_path is not None:
        path = np.zeros((len(solution.outer_weights_path), len(networks)))
        path[:, active] = solution.outer_weights_path
    solution = replace(
        solution,
        mixture=objective.mixture(networks, w),
        held_out=HeldOut(examples, np.tensordot(before.weights, outputs, 1)),
        outer_weights_path=path,
    )
    return solution, state


def _new_stream(problem: Problem, mixture: Mixture | None) -> Stream:
    recipes = [recipe for recipe in problem.recipes if isinstance(recipe, TransformerRecipe)]
    n_networks = problem.settings.n_networks
    if mixture is not None:
        recipes = _continued(recipes, mixture.networks)
        n_networks = len(mixture.networks)
    return Stream(recipes, [None] * n_networks, [0] * n_networks)


def _continued(
    recipes: list[TransformerRecipe], networks: Sequence[Member]
) -> list[TransformerRecipe]:
    """A fit, or an earlier release, may have made other kinds. Each trains like the nearest."""
    by_team = {}
    for network in networks:
        if isinstance(network, TransformerMember) and network.team not in by_team:
            nearest = max(recipes, key=partial(_likeness, network))
            by_team[network.team] = nearest.like(network)
    return list(by_team.values())


def _likeness(network: Member, recipe: Recipe) -> tuple[bool, bool]:
    return recipe.view == network.view, recipe.kind == network.kind


def _active_networks(mixture: Mixture) -> Array:
    """Of very many seeded networks, only those that the first call has chosen go on."""
    is_seed = [isinstance(n, Seeded) and n.focus is not None for n in mixture.networks]
    is_idle = (mixture.weights == 0) & is_seed
    n_active = max(np.count_nonzero(~is_idle), MOST_TRAINED)
    return np.sort(np.argsort(is_idle, kind="stable")[:n_active])


def _reweighed(problem: Problem, batch: Batch, memory: float) -> Array:
    """w after this batch, if its old value counts as much as ``memory`` rows."""
    assert batch.mixture is not None and batch.outputs is not None
    pull = memory * float(np.square(batch.examples.row_weights).sum())
    w = batch.mixture.weights
    penalty = pull * np.eye(len(w))
    return minimise(problem.objective.loss, batch.outputs, batch.examples, w, penalty)


def _update_by_pgd(problem: Problem, batch: Batch, state: Stream) -> tuple[Solution, Stream]:
    damping = 1.0
    start = None
    if batch.mixture is not None and batch.outputs is not None:
        damping = max(DAMPING * float(batch.outputs.var(axis=0).mean()), 1)
        start = Start(batch.mixture.networks, _reweighed(problem, batch, OUTER_MEMORY * damping))
    recipes = state.recipes
    is_free = problem.settings.radius is None or problem.settings.radius >= FREE_RADIUS
    if start or is_free:  # else w first chooses among the networks, as in ``fit``
        n_steps = min(math.ceil(batch.n_effective / PGD_ROWS), MAX_PGD_STEPS)
        recipes = [replace(recipe, n_steps=n_steps) for recipe in recipes]
    problem = replace(problem, recipes=recipes, settings=replace(problem.settings, verbose=0))
    step_scale = min(batch.n_effective / PGD_ROWS, 1) / damping
    solution, _ = descend(problem, Data(batch.examples), start, step_scale)
    return solution, state


def _update_by_adam(problem: Problem, batch: Batch, state: Stream) -> tuple[Solution, Stream]:
    objective = problem.objective
    settings = problem.settings
    seeds = problem.network_seeds(len(state.moments))
    networks: list[Member]
    if batch.mixture is None:
        networks = [recipe.untrained(seed) for recipe, seed in zip(cycle(state.recipes), seeds)]
        w = np.full(len(networks), 1 / len(networks) / objective.loss.temperature)
    else:
        networks = list(batch.mixture.networks)
        w = _reweighed(problem, batch, OUTER_MEMORY)

    batch_size = settings.batch_size or BATCH_SIZE
    recipes = {r.untrained(0).team: replace(r, batch_size=batch_size) for r in state.recipes}
    moments = list(state.moments)
    n_steps = list(state.n_steps)
    trainable = [
        k for k, network in enumerate(networks) if network.team in recipes and network.radius
    ]
    jobs = [
        (
            as_transformer(networks[k]),
            recipes[networks[k].team],
            moments[k],
            n_steps[k],
            (seeds[k], state.n_calls),
        )
        for k in trainable
    ]
    task = partial(_take_steps, objective=objective, n_effective=batch.n_effective)
    curves = []
    with (
        Progress() as progress,
        workers(batch.examples, progress, settings.n_jobs, objective.engine.RELEASES_GIL) as run,
    ):
        for k, (network, new_moments, curve) in zip(trainable, run(task, jobs), strict=True):
            if not np.isfinite(curve).all():
                raise divergence(settings.learning_rate)
            networks[k] = replace(network, tables=recipes[network.team].tables)  # not a copy
            moments[k] = new_moments
            n_steps[k] += len(curve)
            curves.append(curve)
    loss_curve = np.mean(curves, axis=0) if curves else np.empty(0)
    state = replace(state, moments=moments, n_steps=n_steps)
    return Solution(objective.mixture(networks, w), loss_curve), state


def _take_steps(
    examples: Examples,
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
    n_steps = max(round(n_batches), 1)
    rate = recipe.learning_rate * min(n_batches, 1) ** 0.5  # a step on fewer rows is noisier
    batch_size = min(recipe.batch_size, examples.n_rows)
    recipe = replace(recipe, batch_size=batch_size, radius=network.radius)
    feeder = Feeder(recipe, examples, seed)
    optimiser = Optimiser(recipe, network.initial_weights, objective)
    optimiser.n_steps = n_taken
    state = optimiser.state
    if moments is None:
        state.weights[:] = network.weights
    else:
        state.weights[:], state.sums[:], state.square_sums[:] = moments

    average = network.weights
    age = network.n_steps
    losses = []
    for first in range(0, n_steps, feeder.steps_per_block):
        progress.check()
        count = min(feeder.steps_per_block, n_steps - first)
        steps = 1 + np.arange(count)
        rates = rate * np.minimum((optimiser.n_steps + steps) / WARM_UP, 1)
        rates /= np.sqrt(1 + 3 * (age + steps) / HALF_LIFE)
        losses.append(optimiser.run(*feeder.draw(count), rates))
        age += count
        new_share = np.float32(min(count / min(MEMORY * age, HALF_LIFE), 1))
        average = new_share * state.weights + (1 - new_share) * average
    average = onto_ball(average, network.initial_weights, network.radius)
    moments = np.array([state.weights, state.sums, state.square_sums])
    return replace(network, weights=average, n_steps=age), moments, np.concatenate(losses)
