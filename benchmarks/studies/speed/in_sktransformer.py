"""sktransformer's side of the speed benchmark: the code that `fit` and `predict` run."""

import numpy as np
from sklearn.base import clone

from sktransformer import _engines
from sktransformer._data.examples import Data
from sktransformer._families.recipe import Objective
from sktransformer._families.transformer.optimiser import Feeder, Optimiser
from sktransformer._model.losses import Softmax
from sktransformer._paper.descent import Descent, Iterate
from sktransformer._paper.full_batch import FullBatch
from sktransformer._problem import Problem
from sktransformer._runtime.progress import Progress
from sktransformer._settings import Settings

from .cases import N_CLASSES, N_NETWORKS, Task

FIT_STEPS = 600  # so that what a fit costs once is spread over a realistic number of steps


def train(case, engine):
    """The task returns the losses before each step: (steps, K), or (steps, 1) under "pgd"."""
    return _pgd(case, engine) if case.batches is None else _adam(case, engine)


def fit(case):
    """The same networks for more steps, so its time is scaled to the others' steps."""
    model = clone(case.classifier).set_params(n_steps=FIT_STEPS, engine="numpy")

    def run(_):
        assert model.fit(case.X, case.y).n_iter_ == FIT_STEPS
        for network in model._fitted.mixture.networks:
            assert (network.architecture, network.n_steps) == (case.architecture, FIT_STEPS)

    return Task(run, scale=case.recipe.n_steps / FIT_STEPS)


def predict(case, engine):
    """The task returns the mixture's (rows, C) outputs."""
    networks = case.networks()
    rows = case.examples.rows.take(slice(case.n_predicted))
    mixture = _objective(case, engine).mixture(networks, case.outer_weights)
    return Task(lambda _: mixture.scores(rows, _engines.load(engine)))


def _objective(case, engine):
    return Objective(Softmax(N_CLASSES), case.beta, engine)


def _adam(case, engine):
    feeder = Feeder(case.recipe, case.examples, np.random.default_rng(0))
    rates = case.learning_rates()

    def start():
        return [
            Optimiser(case.recipe, flat, _objective(case, engine)) for flat in case.flat_weights()
        ]

    def run(optimisers):
        curves = [
            optimiser.run(*feeder.take(rows.ravel()), rates)
            for optimiser, rows in zip(optimisers, case.batches, strict=True)
        ]
        return np.transpose(curves)

    return Task(run, start)


def _pgd(case, engine):
    data = Data(case.examples, None)
    progress = Progress()
    objective = _objective(case, engine)
    problem = Problem(objective, [case.recipe], Settings.of(case.classifier), seed=0)

    def run_here(task, jobs):
        return [task(data, progress, *job) for job in jobs]

    def start():
        batch = FullBatch(objective, data, run_here, 1, N_NETWORKS)
        networks = case.networks()
        # A step finds the gradients for the next, so each timed one goes forward and backward.
        inner = batch.inner_gradients(networks, range(N_NETWORKS), case.outer_weights, False)
        now = Iterate(networks, case.outer_weights, *batch.losses(case.outer_weights), inner)
        return Descent(problem, batch, start=None, step_scale=1.0), now

    def run(state):
        descent, now = state
        losses = []
        for _ in range(case.recipe.n_steps):
            losses.append([now.loss])
            now = descent.advance(now, losses[0][0], outer_only=False)
            assert now.w.all(), "A network without weight is skipped, which is unfair."
        return np.array(losses)

    return Task(run, start)
