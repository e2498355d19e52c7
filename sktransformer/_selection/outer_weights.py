"""Outer weights for networks that are already trained.

Their outputs are ``loss.temperature`` times too large, so a total weight of its inverse is neutral.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from .._data.comparison import effective_rows, mean_and_error
from .._data.examples import Examples
from .._families.recipe import HeldOut
from .._model.losses import Loss
from .._model.projections import onto_sub_simplex

# The pulls toward an equal split and toward the expected total, in rows of evidence. They matter
# only when few rows are held out.
SPLIT_ROWS, TOTAL_ROWS = 3.0, 3.0
# With this few independent rows, being right is as likely to be luck as skill.
LUCKY_ROWS = 4.0
FEW = 100  # fewer held-out rows than this cannot show whether a member helps
# On pure noise, w often beats a constant by FEW_ERRORS standard errors with one or two members on
# independent rows, and else by MANY_ERRORS. A gain is trusted by 1 - (that / gain) ** DOUBT_POWER.
FEW_ERRORS, MANY_ERRORS, DOUBT_POWER = 0.8, 1.6, 6
LEAST_TOTAL = 0.02  # of the expected total is always kept, so that rows can still be ranked
NEEDLESS = 0.002  # of the loss: members that together add less are not worth their time to predict
MAX_STEPS = 100


class Evidence(NamedTuple):
    """What the members of a mixture say about rows that they did not learn from."""

    examples: Examples
    outputs: Array  # (members, n, C); 0 where a member has seen the row
    unseen: Array  # (members, n)
    optimism: Array  # (members,) by how much their own losses here are too low
    varies: Array  # (members,) False for a constant

    def completed(self, w: Array) -> Array:
        """The outputs, with the others' mixture standing in where a member has seen the row."""
        # The small terms let members without weight stand in if no other can, and a constant last.
        parts = (w + 1e-6 * self.varies + 1e-12)[:, None] * self.unseen
        parts[~self.varies] *= ~self.unseen[self.varies].any(axis=0)
        others = np.einsum("mn,mnc->nc", parts / parts.sum(axis=0), self.outputs)
        return np.where(self.unseen[:, :, None], self.outputs, others)

    def held_out(self, w: Array, coverage: float = 0.75) -> HeldOut:
        """The scores of the rows that are held out by at least this fraction of the weight."""
        cover = (w + 1e-9) * self.varies @ self.unseen
        rows = cover >= coverage * cover.max(initial=0)
        return HeldOut(self.examples.subset(rows), np.tensordot(w, self.completed(w), 1)[rows])

    def loss(self, loss: Loss, w: Array) -> float:
        """The mixture's held-out loss, plus the bias from early stopping on the same rows."""
        if not len(self.examples.targets):
            return np.nan
        examples, scores = self.held_out(w)
        value = loss.total(scores, examples.targets, examples.row_weights)[0]
        # Those rows may be few, and easy or hard by chance. A member that has an honest output for
        # every row shows by how much.
        judges = np.flatnonzero(self.unseen.all(axis=1) & self.varies)
        if judges.size and len(scores) < len(self.examples.targets):
            outputs = self.outputs[judges[w[judges].argmax()]] / loss.temperature
            losses, weights = loss.values(outputs, self.examples.targets), self.examples.weights
            rows = np.isin(self.examples.sources, examples.sources)
            everywhere, there = (np.average(losses[r], weights=weights[r]) for r in (..., rows))
            value *= (everywhere + 1e-6) / (there + 1e-6)
        return value + loss.temperature * float(w @ self.optimism)


def weigh(loss: Loss, evidence: Evidence, split_rows: float = SPLIT_ROWS) -> Array:
    """Without evidence, the members share equally the total for which they were trained."""
    reads = evidence.varies if evidence.varies.any() else ~evidence.varies
    w = prior = reads / reads.sum() / loss.temperature
    examples = evidence.examples
    if not len(examples.targets):
        return w
    n_rows = effective_rows(examples, loss.expected(examples.targets))
    # The split is known no better than from the rows that the least tested member has held out.
    n_shared = n_rows * float((tested := evidence.unseen @ examples.row_weights).min())
    # A member flatters itself only on those rows. But if they are few, all its gain may be luck.
    costs = loss.temperature * evidence.optimism * np.maximum(tested, FEW / (FEW + tested * n_rows))
    for _ in range(1 if evidence.unseen.all() else 3):  # the stand-ins depend on w
        outputs = evidence.completed(w)
        scores = np.tensordot(w, outputs, 1)
        dispersion = loss.dispersion(scores, examples.targets, examples.row_weights)
        to_each = dispersion * split_rows * reads.sum() / max(n_shared, 1) * reads
        pulls = to_each, dispersion * TOTAL_ROWS / n_rows
        w = descend(loss, outputs, examples, prior, pulls, costs, luck=(LUCKY_ROWS / n_rows) ** 2)
    return _shrunk(loss, evidence, w, prior, n_rows)


def _shrunk(loss: Loss, evidence: Evidence, w: Array, prior: Array, n_rows: float) -> Array:
    """Move toward a constant as far as the gain over it may be luck, as James and Stein do."""
    constant = ~evidence.varies / loss.temperature
    outputs, examples = evidence.completed(w), evidence.examples
    before = loss.values(np.tensordot(constant, outputs, 1), examples.targets)
    after = loss.values(np.tensordot(w, outputs, 1), examples.targets)
    gain, error = mean_and_error(before - after, examples)
    if loss.has_classes:  # a few guesses may all be right, and then show no spread
        error = max(error, gain / np.sqrt(n_rows))
    gain -= loss.temperature * float(w @ evidence.optimism)
    if gain > 0:  # else w, which may be softer than the constant, is what the rows support
        is_clustered = n_rows * (examples.row_weights @ examples.row_weights) < 0.5
        errors = MANY_ERRORS if is_clustered or evidence.varies.sum() > 2 else FEW_ERRORS
        trust = 1 - min(errors * error / gain, 1) ** DOUBT_POWER
        w = constant + trust * (w - constant)
    missing = max(LEAST_TOTAL - loss.temperature * w[evidence.varies].sum(), 0)
    return (1 - missing) * w + missing * prior


def pruned(loss: Loss, evidence: Evidence, w: Array) -> Array:
    """From the lightest on, give a member's weight to the others if it clearly adds too little."""
    examples, varies, allowed = evidence.examples, evidence.varies, NEEDLESS

    def row_losses(v: Array) -> Array:
        optimism = loss.temperature * v @ evidence.optimism
        return loss.values(np.tensordot(v, evidence.completed(v), 1), examples.targets) + optimism

    for member in np.argsort(w):
        rest, rows = _without(evidence, w, member)
        if rows.sum() >= FEW and varies[member] and 0 < w[member] < w[varies].max():
            judges, whole = examples.subset(rows), row_losses(w)[rows]
            rise, error = mean_and_error(row_losses(rest)[rows] - whole, judges)
            if rise + error < allowed * (total := judges.row_weights @ whole + 1e-12):
                w, allowed = rest, allowed - max(rise, 0) / total
    return w


def n_needed(loss: Loss, evidence: Evidence, w: Array, member: int, least_gain: float) -> int:
    """How many networks of a kind may each lower the loss by this fraction.

    The noise of one is at most its distance from the other members. A mean of m has 1 / m of that,
    so the m-th removes 1 / (m (m - 1)) of it.
    """
    rest, rows = _without(evidence, w, member)
    if rows.sum() < FEW:
        return 10**9  # no evidence, so no limit
    scores, others = (np.tensordot(v, evidence.completed(v), 1)[rows] for v in (w, rest))
    noise, judges = scores - others, evidence.examples.subset(rows)
    losses = [loss.values(scores + k * noise, judges.targets) for k in (-1, 0, 1)]
    less, now, more = np.array(losses) @ judges.row_weights
    rise = max((less + more) / 2 - now, 0) / (now + 1e-12)
    return int(0.5 + np.sqrt(0.25 + rise / least_gain))  # m (m - 1) = rise / least_gain


def _without(evidence: Evidence, w: Array, member: int) -> tuple[Array, Array]:
    """w with this member's weight given to the others; and the rows that both sides held out."""
    rest, varies = w * (np.arange(len(w)) != member), evidence.varies
    rest[varies] *= w[varies].sum() / max(rest[varies].sum(), 1e-12)
    return rest, evidence.unseen[member] & (rest * varies @ evidence.unseen > 0)


def descend(
    loss: Loss,
    outputs: Array,
    examples: Examples,
    prior: Array,
    pulls: tuple[Array | float, float],
    costs: Array,
    luck: float = 0.0,
) -> Array:
    """Projected gradient descent on the mixture's loss, given (members, n, C) outputs.

    ``pulls`` are the strengths that hold each weight, and their total, near the expected ones. Each
    unit of a member's weight adds its cost. And the loss on other rows' targets counts ``luck``
    times, which keeps a few right answers from buying certainty.
    """
    n_members, n_rows, n_outputs = outputs.shape
    columns, (to_each, to_total) = outputs.reshape(n_members, -1), pulls
    goals = [(examples.targets, examples.row_weights)]
    if luck > 1e-4:
        draws = np.random.default_rng(0).choice(n_rows, (min(-(-256 // n_rows), 16), n_rows))
        goals += [(examples.targets[d], luck / len(draws) * examples.row_weights) for d in draws]

    def objective(w: Array) -> tuple[float, Array]:
        scores = (w @ columns).reshape(n_rows, n_outputs)
        values, slopes = zip(*(loss.total(scores, *goal) for goal in goals), strict=True)
        offset, is_held = w - prior, np.broadcast_to(to_each, w.shape) > 0
        spread, excess = offset - is_held @ offset / max(is_held.sum(), 1), offset.sum()
        penalty = ((to_each * spread) @ spread + to_total * excess**2) / 2
        d_loss = columns @ np.sum(slopes, axis=0).ravel()
        d_penalty = to_each * spread + to_total * excess
        return sum(values) + costs @ w + penalty, d_loss + costs + d_penalty

    return _minimise(objective, prior)


def _minimise(objective: Callable[[Array], tuple[float, Array]], w: Array) -> Array:
    """Over the sub-simplex, with Barzilai and Borwein's steps."""
    step, (value, gradient) = 1.0, objective(w)
    for _ in range(MAX_STEPS):
        proposal = onto_sub_simplex(w - step * gradient)
        move = proposal - w
        if np.abs(move).max() < 2e-5:
            break
        new_value, new_gradient = objective(proposal)
        if new_value <= value + 1e-4 * gradient @ move:
            curvature = move @ (new_gradient - gradient)
            step = min(move @ move / curvature, 1e3) if curvature > 0 else 2 * step
            w, value, gradient = proposal, new_value, new_gradient
        else:
            step /= 4
    return w
