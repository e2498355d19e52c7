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

pool_filters, laplace = filters.pool, points.laplace  # for frozen networks, and for stored rows


class AdamState(NamedTuple):
    weights: Row
    gradient: Row  # zero between steps
    sums: Row  # of past gradients, decaying
    square_sums: Row
    start: Row


class AdamRules(NamedTuple):
    batch_size: int
    rows_at_once: int  # a large batch is taken in parts, whose tapes stay in the cache
    beta: float
    temperature: float
    max_norm: float
    radius: float


class Team(NamedTuple):
    """K networks of one kind."""

    weights: Matrix  # (K, P)
    w: Row  # their outer weights
    gradients: Matrix  # (K, P)
    outputs: Stack  # (K, rows, C) zeros, to receive them untruncated


class Goal(NamedTuple):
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
    shapes, members = wiring.shapes, range(len(team.weights))
    for start in range(0, len(goal.scores), rows_at_once):
        stop = min(start + rows_at_once, len(goal.scores))
        batch, scores, tapes = rows_of(block, start, stop), goal.scores[start:stop], []
        for k in members:
            out, tape = forward(wiring, unpack(shapes, team.weights[k]), batch)
            ops.add_to(team.outputs[k, start:stop], out)
            ops.mix(scores, out, team.w[k], beta)
            tapes.append(tape)
        targets, row_weights = goal.targets[start:stop], goal.row_weights[start:stop]
        slopes = ops.loss_slopes(loss, scores, targets, row_weights)
        for k in members:
            if team.w[k]:
                d_out = ops.mix_backward(slopes, team.outputs[k, start:stop], team.w[k], beta)
                w, grad = unpack(shapes, team.weights[k]), unpack(shapes, team.gradients[k])
                backward(wiring, w, grad, batch, tapes[k], d_out)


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
    w, grad = unpack(wiring.shapes, state.weights), unpack(wiring.shapes, state.gradient)
    share = 1 / rules.batch_size
    for step in range(first, len(schedule)):
        end = (step + 1) * rules.batch_size
        for start in range(step * rules.batch_size, end, rules.rows_at_once):
            stop = min(start + rules.rows_at_once, end)
            batch, truth = rows_of(block, start, stop), targets[start:stop]
            out, tape = forward(wiring, w, batch)
            value, d_out = ops.own_loss(loss, out, truth, rules.beta, rules.temperature, share)
            losses[step] += value
            backward(wiring, w, grad, batch, tape, d_out)
        distance = ops.adam_update(state, schedule[step, 0], schedule[step, 1], rules.max_norm)
        if distance > rules.radius:
            return step + 1, True
    return len(schedule), False
