"""The NumPy engine: the units of work. The numba engine compiles this same source.

Weights and their gradients are flat arrays. Gradients are added to.
"""

from typing import Annotated, NamedTuple

from numpy import ndarray as Array

from .._families.ridge import filters, points
from .._families.transformer import kernels as ops
from .._families.transformer.arrays import Matrix, Row, Stack, Targets
from .._families.transformer.batch import Batch, rows_of
from .._families.transformer.layers import Wiring, backward, forward
from .._families.transformer.weights import unpack
from .._model.losses import Loss

# The working memory, in floats, at which a pass is quickest. NumPy pays for each call.
PASS_FLOATS = 1 << 24
# If so, workers are threads. NumPy's small operations hold the GIL too often for that.
RELEASES_GIL = False

pool_filters = filters.pool  # for frozen networks
laplace = points.laplace  # for attention over stored rows


class AdamState(NamedTuple):
    """Flat arrays, each with one entry for each of a network's P weights."""

    weights: Row
    gradient: Row  # zero between steps
    sums: Row  # of past gradients, decaying
    square_sums: Row  # of their squares, likewise
    start: Row  # the weights before training


class AdamRules(NamedTuple):
    """What stays the same in every step."""

    batch_size: int
    rows_at_once: int  # a large batch is taken in parts, whose tapes stay in the cache
    beta: float  # the truncation level
    temperature: float  # divides the truncated outputs in the loss
    max_norm: float  # to which the gradient is clipped
    radius: float  # of the ball around the starting weights


class Team(NamedTuple):
    """K networks of one kind."""

    weights: Matrix  # (K, P)
    w: Row  # their outer weights
    gradients: Matrix  # (K, P)
    outputs: Stack  # (K, rows, C) zeros, to receive them untruncated


class Goal(NamedTuple):
    """All that the mixture's loss depends on, apart from the outputs of one `Team`."""

    scores: Matrix  # (rows, C) from the rest of the mixture; the team's are added
    targets: Targets
    row_weights: Row  # of each row in the loss


def outputs(wiring: Wiring, weights: Row, batch: Batch) -> Matrix:
    """The untruncated outputs, (rows, C)."""
    return forward(wiring, unpack(wiring.shapes, weights), batch)[0]


def mixture_gradient(
    loss: Loss, wiring: Wiring, team: Team, block: Batch, goal: Goal, rows_at_once: int, beta: float
) -> None:
    """The gradient of the mixture's loss for some of its networks, and their outputs.

    A few rows go through all these networks and back, so that no forward pass is repeated.
    """
    n_rows = len(goal.scores)
    n_networks = len(team.weights)
    for start in range(0, n_rows, rows_at_once):
        stop = min(start + rows_at_once, n_rows)
        batch = rows_of(block, start, stop)
        scores = goal.scores[start:stop]

        tapes = []
        for k in range(n_networks):
            out, tape = forward(wiring, unpack(wiring.shapes, team.weights[k]), batch)
            ops.add_to(team.outputs[k, start:stop], out)
            ops.mix(scores, out, team.w[k], beta)
            tapes.append(tape)

        targets = goal.targets[start:stop]
        slopes = ops.loss_slopes(loss, scores, targets, goal.row_weights[start:stop])

        for k in range(n_networks):
            if team.w[k]:  # without an outer weight, the gradient is zero
                d_out = ops.mix_backward(slopes, team.outputs[k, start:stop], team.w[k], beta)
                weights = unpack(wiring.shapes, team.weights[k])
                gradient = unpack(wiring.shapes, team.gradients[k])
                backward(wiring, weights, gradient, batch, tapes[k], d_out)


def adam_steps(
    loss: Loss,
    wiring: Wiring,
    state: AdamState,
    rules: AdamRules,
    schedule: Annotated[Array, 2, "float64"],
    first: int,
    block: Batch,
    targets: Targets,
    losses: Annotated[Array, 1, "float64"],
) -> tuple[int, bool]:
    """A step on each batch of ``block`` from number ``first``, until one leaves the ball.

    ``schedule`` has each batch's step size and shrinkage. Each batch's loss is added to
    ``losses``. Returns the number of the next batch, and whether the weights need projecting.
    """
    weights = unpack(wiring.shapes, state.weights)
    gradient = unpack(wiring.shapes, state.gradient)
    row_weight = 1 / rules.batch_size
    for step in range(first, len(schedule)):
        batch_start = step * rules.batch_size
        batch_stop = batch_start + rules.batch_size
        for start in range(batch_start, batch_stop, rules.rows_at_once):
            stop = min(start + rules.rows_at_once, batch_stop)
            batch = rows_of(block, start, stop)
            out, tape = forward(wiring, weights, batch)
            value, d_out = ops.own_loss(
                loss, out, targets[start:stop], rules.beta, rules.temperature, row_weight
            )
            losses[step] += value
            backward(wiring, weights, gradient, batch, tape, d_out)

        step_size = schedule[step, 0]
        shrink = schedule[step, 1]
        distance = ops.adam_update(state, step_size, shrink, rules.max_norm)
        if distance > rules.radius:
            return step + 1, True
    return len(schedule), False
