"""The displays of a fit as a whole: its training curve and its outer weights."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np
from numpy import ndarray as Array
from numpy.typing import ArrayLike

from ._displays import Display, plain
from ._docstrings import filled
from ._subject import subjects

CURVE_POINTS = 100  # a mini-batch curve is averaged down to this many, so that its trend shows
MAX_OUTLINED = 32  # networks in one bar; beyond this their outlines would hide it


@filled
@dataclass(eq=False, repr=False)
class TrainingCurveDisplay(Display):
    """The training loss at each step, and the held-out loss, drawn with matplotlib's ``plot``.

    Parameters
    ----------
    loss_curve : array-like of shape (n_points,)
        The losses.
    mini_batch : bool, default=False
        Whether they are the noisy losses of mini-batches, which are drawn faintly behind their
        local means, or else the mixture's loss from step 0.
    validation_loss_curve : array-like of shape (n_points,), default=None
        The loss on held-out rows at the same steps.
    held_out_loss : float, default=None
        The final mixture's loss on held-out rows, drawn as a level line.

    Attributes
    ----------
    line_ : matplotlib Line2D
        The curve.
    {axes}
    """

    loss_curve: ArrayLike
    _: KW_ONLY
    mini_batch: bool = False
    validation_loss_curve: ArrayLike | None = None
    held_out_loss: float | None = None

    @classmethod
    def from_estimator(cls, clf: Any, *, ax: Any = None, **kwargs: Any) -> Self:
        """Plot a model's ``loss_curve_``, ``validation_loss_curve_`` and ``held_out_loss_``.

        {of_a_fit}
        """
        estimator = subjects(clf)[0].estimator
        return cls(
            estimator.loss_curve_,
            mini_batch=not hasattr(estimator, "outer_weights_path_"),
            validation_loss_curve=getattr(estimator, "validation_loss_curve_", None),
            held_out_loss=None if np.isnan(estimator.held_out_loss_) else estimator.held_out_loss_,
        ).plot(ax, **kwargs)

    def _draw(self, ax: Any, **kwargs: Any) -> None:
        ax = self._axes(ax, (6, 3.6))
        whose = "networks" if self.mini_batch else "mixture"
        losses = np.asarray(self.loss_curve, float)
        first_step = 1 if self.mini_batch else 0
        steps = first_step + np.arange(len(losses))
        self._draw_training_loss(ax, steps, losses, {"label": f"{whose}, training rows"} | kwargs)
        if self.validation_loss_curve is not None:
            held_out = np.asarray(self.validation_loss_curve, float)
            ax.plot(steps[: len(held_out)], held_out, label=f"{whose}, held-out rows")
        if self.held_out_loss is not None:
            label = "final mixture, held-out rows"
            ax.axhline(self.held_out_loss, color="black", linestyle=":", label=label)
        if self.validation_loss_curve is not None or self.held_out_loss is not None:
            ax.legend()
        ax.set(xlabel="Step", ylabel="Loss")
        ax.update_datalim([(0, 0)])  # unlike set_ylim, this leaves room for a second curve
        ax.autoscale_view()
        ax.grid(alpha=0.3)

    def _draw_training_loss(self, ax: Any, steps: Array, losses: Array, style: dict) -> None:
        points = np.column_stack([steps, losses])
        is_averaged = self.mini_batch and len(losses) >= 2 * CURVE_POINTS
        if is_averaged:
            points = np.array([run.mean(axis=0) for run in np.array_split(points, CURVE_POINTS)])
        (self.line_,) = ax.plot(points[:, 0], points[:, 1], **style)
        if is_averaged:
            ax.plot(steps, losses, color=self.line_.get_color(), alpha=0.25, linewidth=0.6)


@filled
@dataclass(eq=False, repr=False)
class OuterWeightsDisplay(Display):
    """The outer weights, as a bar for each kind of network, drawn with matplotlib's ``barh``.

    Parameters
    ----------
    outer_weights : array-like of shape (n_networks,)
        The weights.
    kinds : list of str
        Each network's kind.

    Attributes
    ----------
    bars_ : matplotlib BarContainer
        One bar for each kind, the heaviest first, with a segment for each network.
    {axes}
    """

    outer_weights: ArrayLike
    kinds: Sequence[str] = field(kw_only=True)

    @classmethod
    def from_estimator(cls, clf: Any, *, ax: Any = None, **kwargs: Any) -> Self:
        """Plot a model's ``outer_weights_``.

        {of_a_fit}
        """
        subject = subjects(clf)[0]
        kinds = [network.kind for network in subject.networks]
        return cls(subject.estimator.outer_weights_, kinds=kinds).plot(ax, **kwargs)

    def _draw(self, ax: Any, **kwargs: Any) -> None:
        weights = np.asarray(self.outer_weights, float)
        network_kinds = np.array(self.kinds)
        by_kind = {kind: weights[network_kinds == kind] for kind in dict.fromkeys(self.kinds)}
        kinds = sorted(by_kind, key=lambda kind: -by_kind[kind].sum())
        totals = [by_kind[kind].sum() for kind in kinds]

        ax = self._axes(ax, (6, 1.2 + 0.55 * len(kinds)))
        style = {"height": 0.6} | kwargs
        self.bars_ = ax.barh(range(len(kinds)), totals, **style)
        labels = []
        for place, kind in enumerate(kinds):
            in_use = sorted((weight for weight in by_kind[kind] if weight != 0), reverse=True)
            if len(in_use) <= MAX_OUTLINED:  # a white line between neighbouring segments
                ax.vlines(np.cumsum(in_use)[:-1], place - 0.4, place + 0.4, colors="white")
            labels.append(f"{plain(kind)}\n{len(in_use)} of {len(by_kind[kind])} in use")
        ax.bar_label(self.bars_, fmt="%.2f", padding=3)
        ax.set_yticks(range(len(kinds)), labels)
        ax.set(xlabel="Outer weight", xlim=(0, 1.12), ylim=(len(kinds) - 0.5, -0.5))
