"""Teaching a monotone network. Its teachers are free, so it learns the nearest monotone answers."""

from dataclasses import dataclass, replace

import numpy as np
from numpy import ndarray as Array

from ..._data.constraints import Constraints
from ..._data.examples import Examples
from ..._engines.numpy import AdamState
from ..._model.member import Member
from ..._model.projections import onto_ball
from ..._model.views import TABLE, Sequences, Views
from ..recipe import Job
from ..transformer import kernels, layers
from ..transformer.encoding import bin_edges
from ..transformer.optimiser import MAX_GRADIENT_NORM, adam_schedule
from ..transformer.student import StudentRecipe
from ..transformer.training import Learner, TransformerRecipe
from ..transformer.weights import view
from . import head
from .member import Inputs, Monotone

N_RAMPS = 24  # for each constrained column
EDGE_ROWS = 8192  # from which the ramps' edges come


@dataclass(frozen=True, kw_only=True)
class MonotoneRecipe(StudentRecipe):
    constraints: Constraints

    def learner(self, lessons: Examples, examples: Examples, job: Job) -> Learner:
        """It goes on from an earlier student, or else starts anew."""
        n_outputs = job.objective.loss.n_outputs
        architecture = replace(self.training.architecture, n_outputs=2 * head.N_UNITS + n_outputs)
        training = replace(self.training, architecture=architecture)
        start = self.start
        if not isinstance(start, Monotone):
            table = examples.rows[TABLE].take(slice(EDGE_ROWS)).as_table()
            inputs = _fit_inputs(table, self.constraints)
            start = Monotone(
                kind=self.kind,
                view=self.view,
                radius=training.radius,
                encoder=training.untrained(job.seed).materialised(),
                inputs=inputs,
                head_weights=_starting_head(len(inputs.places), n_outputs, job.seed),
            )
        return _Learner(training, replace(start, domain=None), lessons, job)


def _fit_inputs(table: Array, constraints: Constraints) -> Inputs:
    """Each ramp rises by 1 between two neighbouring quantiles."""
    places = []
    ramps = [np.empty((4, 0))]
    for place in np.flatnonzero(constraints.signs):
        known = table[~np.isnan(table[:, place]), place].astype(float)
        edges = bin_edges(known, N_RAMPS)
        if len(edges) > 1:
            low = edges[:-1]
            high = edges[1:]
            centre = known[:, None].clip(low, high).mean(axis=0)
            ramps.append(np.array([low, high, centre, constraints.signs[place] / (high - low)]))
            places += [place] * len(low)
    return Inputs(constraints.is_hidden, np.array(places, np.intp), np.hstack(ramps))


def _starting_head(n_ramps: int, n_outputs: int, seed: int) -> Array:
    rng = np.random.default_rng(seed)
    hidden = rng.exponential(1 / max(n_ramps, 1), (n_ramps, head.N_UNITS))
    output = rng.exponential(2 / head.N_UNITS, (n_outputs, head.N_UNITS))
    return np.vstack([hidden, output]).astype(np.float32).ravel()


class _Learner(Learner):
    """Adam in NumPy. After each step, the head's weights are projected onto those of at least 0."""

    def __init__(
        self, recipe: TransformerRecipe, start: Monotone, lessons: Examples, job: Job
    ) -> None:
        self.table = lessons.rows[TABLE].as_table()
        free_rows = Views({TABLE: Sequences.of_table(start.inputs.free_table(self.table))})
        super().__init__(recipe, start.encoder, lessons._replace(rows=free_rows), job)
        self.network = start
        self.loss = job.objective.loss
        self.head_state = AdamState(*np.zeros((5, len(start.head_weights)), np.float32))
        self.head_state.weights[:] = start.head_weights

    def run(self, rates: Array) -> Array:
        schedule = adam_schedule(rates, self.optimiser.n_steps, self.recipe.weight_decay)
        self.optimiser.n_steps += len(rates)
        with np.errstate(all="ignore"):  # overflow shows in the loss
            return np.array([self._step(step_size, shrink) for step_size, shrink in schedule])

    def _step(self, step_size: float, shrink: float) -> float:
        architecture = self.recipe.architecture
        state = self.optimiser.state
        wiring = layers.wire(architecture)
        weights = view(architecture, state.weights)
        which = self.feeder.next_rows(self.recipe.batch_size)
        batch, targets = self.feeder.take(which)
        ramps = self.network.inputs.ramp_values(self.table[which])
        head_weights = head.Head.of(self.head_state.weights, ramps.shape[1])
        head_gradient = head.Head.of(self.head_state.gradient, ramps.shape[1])

        encoded, tape = layers.forward(wiring, weights, batch)
        out, head_tape = head.forward(head_weights, ramps, encoded)
        row_weights = np.full(len(which), 1 / len(which))
        value, slopes = self.loss.total(out / self.loss.temperature, targets, row_weights)
        d_out = (slopes / self.loss.temperature).astype(out.dtype)
        d_encoded = head.backward(head_weights, head_gradient, ramps, head_tape, d_out)
        layers.backward(wiring, weights, view(architecture, state.gradient), batch, tape, d_encoded)

        if kernels.adam_update(state, step_size, shrink, MAX_GRADIENT_NORM) > self.recipe.radius:
            state.weights[:] = onto_ball(state.weights, state.start, self.recipe.radius)
        kernels.adam_update(self.head_state, step_size, shrink, MAX_GRADIENT_NORM)
        np.maximum(self.head_state.weights, 0, out=self.head_state.weights)
        return value

    def member(self, weights: Array, is_final: bool) -> Member:
        encoder = replace(self.start, weights=weights)
        return replace(self.network, encoder=encoder, head_weights=self.head_state.weights.copy())
