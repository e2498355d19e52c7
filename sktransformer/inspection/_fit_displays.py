"""Displays of the fit as a whole."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ._docstrings import filled
from ._drawing import Display, plain
from ._subject import subjects

CURVE_POINTS = 100  # a mini-batch curve is averaged down to about this many
MAX_OUTLINED = 32  # networks in one bar; beyond this their outlines would hide it


@filled
class _FitDisplay(Display):
    _of: Any  # makes the display from an estimator's attributes

    @classmethod
    def from_estimator(cls, clf: Any, *, ax: Any = None, **kwargs: Any) -> Self:
        """Draw the display of a fitted model.

        Parameters
        ----------
        {clf}
        {ax}
        {kwargs_and_result}
        """
        return cls._of(subjects(clf)[0].estimator).plot(ax, **kwargs)


@filled
@dataclass(eq=False, repr=False)
class TrainingCurveDisplay(_FitDisplay):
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
    def _of(cls, estimator: Any) -> Self:
        return cls(
            estimator.loss_curve_,
            mini_batch=not hasattr(estimator, "outer_weights_path_"),
            validation_loss_curve=getattr(estimator, "validation_loss_curve_", None),
            held_out_loss=None if np.isnan(estimator.held_out_loss_) else estimator.held_out_loss_,
        )

    def _draw(self, ax: Any, **kwargs: Any) -> None:
        ax = self._axes(ax, (6, 3.6))
        losses = np.asarray(self.loss_curve, float)
        steps = np.arange(len(losses)) + self.mini_batch
        if self.mini_batch and len(losses) >= 2 * CURVE_POINTS:
            runs = np.array_split(np.column_stack([steps, losses]), CURVE_POINTS)
            (self.line_,) = ax.plot(*np.transpose([run.mean(axis=0) for run in runs]), **kwargs)
            ax.plot(steps, losses, color=self.line_.get_color(), alpha=0.25, linewidth=0.6)
        else:
            (self.line_,) = ax.plot(steps, losses, **kwargs)
        whose = "networks" if self.mini_batch else "mixture"
        self.line_.set_label(kwargs.get("label", f"{whose}, training rows"))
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


@filled
@dataclass(eq=False, repr=False)
class OuterWeightsDisplay(_FitDisplay):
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
    def _of(cls, estimator: Any) -> Self:
        return cls(estimator.outer_weights_, kinds=[a["kind"] for a in estimator.architectures_])

    def _draw(self, ax: Any, **kwargs: Any) -> None:
        by_kind: dict[str, list[float]] = {}
        for kind, weight in zip(self.kinds, np.asarray(self.outer_weights, float), strict=True):
            by_kind.setdefault(kind, []).append(weight)
        kinds = sorted(by_kind, key=lambda kind: -sum(by_kind[kind]))

        ax = self._axes(ax, (6, 1.2 + 0.55 * len(kinds)))
        totals = [sum(by_kind[kind]) for kind in kinds]
        self.bars_ = ax.barh(range(len(kinds)), totals, **{"height": 0.6} | kwargs)
        labels = []
        for place, kind in enumerate(kinds):
            used = sorted((weight for weight in by_kind[kind] if weight > 0), reverse=True)
            if len(used) <= MAX_OUTLINED:
                ax.vlines(np.cumsum(used)[:-1], place - 0.4, place + 0.4, colors="white")
            labels.append(f"{plain(kind)}\n{len(used)} of {len(by_kind[kind])} in use")
        ax.bar_label(self.bars_, fmt="%.2f", padding=3)
        ax.set_yticks(range(len(kinds)), labels)
        ax.set(xlabel="Outer weight", xlim=(0, 1.12), ylim=(len(kinds) - 0.5, -0.5))
