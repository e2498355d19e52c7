"""The four displays: two of the fit as a whole, and two of one row."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._checks import check_index
from .._optional import import_extra
from ._attention import maps_of
from ._attributions import token_importances
from ._docstrings import filled
from ._names import Row, check_names, show_value
from ._subject import subjects

CURVE_POINTS = 100  # a mini-batch curve is averaged down to about this many
MAX_OUTLINED = 32  # networks in one bar; beyond this their outlines would hide it
MAX_COLUMNS = 30  # bars for a table
MAX_LABELS = 40  # along one axis


@filled
class _Display:
    _draw: Callable[..., None]

    def plot(self, ax: Any = None, **kwargs: Any) -> Self:
        """Draw the display.

        Parameters
        ----------
        {drawing}
        """
        self._draw(ax, **kwargs)
        return self

    def _axes(self, ax: Any, size: tuple[float, float], title: str | None = None) -> Any:
        """Keep ``ax``, or the axes of a new figure of this size, and return them."""
        if ax is None:
            pyplot = import_extra("matplotlib.pyplot", "plot", type(self).__name__)
            ax = pyplot.subplots(figsize=size, layout="constrained")[1]
        if title is not None:
            ax.set_title(_plain(title), fontsize="medium")
        self.ax_, self.figure_ = ax, ax.figure
        return ax


@filled
@dataclass(eq=False, repr=False)
class TrainingCurveDisplay(_Display):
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
        ax, whose = self._axes(ax, (6, 3.6)), "networks" if self.mini_batch else "mixture"
        losses = np.asarray(self.loss_curve, float)
        steps = np.arange(len(losses)) + self.mini_batch
        points = np.column_stack([steps, losses])
        if is_averaged := self.mini_batch and len(losses) >= 2 * CURVE_POINTS:
            points = np.array([run.mean(axis=0) for run in np.array_split(points, CURVE_POINTS)])
        (self.line_,) = ax.plot(*points.T, **{"label": f"{whose}, training rows"} | kwargs)
        if is_averaged:
            ax.plot(steps, losses, color=self.line_.get_color(), alpha=0.25, linewidth=0.6)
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
class OuterWeightsDisplay(_Display):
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
        networks, w = (subject := subjects(clf)[0]).networks, subject.estimator.outer_weights_
        return cls(w, kinds=[network.kind for network in networks]).plot(ax, **kwargs)

    def _draw(self, ax: Any, **kwargs: Any) -> None:
        weights, all_kinds = np.asarray(self.outer_weights, float), np.array(self.kinds)
        by_kind = {kind: weights[all_kinds == kind] for kind in dict.fromkeys(self.kinds)}
        kinds, labels = sorted(by_kind, key=lambda kind: -by_kind[kind].sum()), []
        ax = self._axes(ax, (6, 1.2 + 0.55 * len(kinds)))
        totals = [by_kind[kind].sum() for kind in kinds]
        self.bars_ = ax.barh(range(len(kinds)), totals, **{"height": 0.6} | kwargs)
        for place, kind in enumerate(kinds):
            if len(used := sorted(filter(None, by_kind[kind]), reverse=True)) <= MAX_OUTLINED:
                ax.vlines(np.cumsum(used)[:-1], place - 0.4, place + 0.4, colors="white")
            labels.append(f"{_plain(kind)}\n{len(used)} of {len(by_kind[kind])} in use")
        ax.bar_label(self.bars_, fmt="%.2f", padding=3)
        ax.set_yticks(range(len(kinds)), labels)
        ax.set(xlabel="Outer weight", xlim=(0, 1.12), ylim=(len(kinds) - 0.5, -0.5))


@filled
@dataclass(eq=False, repr=False)
class AttentionDisplay(_Display):
    """One of the :func:`attention_maps`, as a heat map, drawn with matplotlib's ``imshow``.

    Parameters
    ----------
    attention : array-like of shape (t, t)
        The attention that each query pays to each key.
    {tokens_and_title}

    Attributes
    ----------
    im_ : matplotlib AxesImage
        The heat map.
    {axes}
    """

    attention: ArrayLike
    _: KW_ONLY
    tokens: Sequence[str] | None = None
    title: str | None = None

    @classmethod
    def from_estimator(
        cls,
        clf: Any,
        X: Any,
        *,
        row: int = 0,
        network: int | None = None,
        layer: int = 0,
        head: int | None = None,
        tokens: Sequence[str] | None = None,
        ax: Any = None,
        colorbar: bool = True,
        **kwargs: Any,
    ) -> Self:
        """Plot a network's attention on one row, without its padding.

        Parameters
        ----------
        {one_row}
        network : int, default=None
            Which network. None takes the heaviest of those that have attention among tokens.
        layer : int, default=0
            Which layer.
        head : int, default=None
            Which head. None shows the mean of all.
        colorbar : bool, default=True
            Whether to add a colour bar. :meth:`plot` takes this too.
        {drawing}
        """
        subject = subjects(clf)[0]
        attends = [all(member.attention_shape(1)) for member in subject.networks]
        if network is None:
            network = int(np.where(attends, subject.estimator.outer_weights_, -1).argmax())
        member = subject.networks[k := check_index("network", network, len(attends))]
        name = f"Network {k} ({member.kind})"
        if not attends[k]:
            display = cls(np.zeros((1, 1)), title=f"{name} has no attention among tokens")
            display.plot(ax, colorbar=False, **kwargs).im_.set_visible(False)
            display.ax_.set_axis_off()
            return display
        shown = Row(subject, X, row, tokens)
        n_layers, n_heads, size, _ = member.attention_shape(shown.views[member.view].lengths[0])
        layer = check_index("layer", layer, n_layers)
        head = None if head is None else check_index("head", head, n_heads)
        heads = maps_of(subject, shown.reader, [k])[0][0, layer, :, :size, :size]
        attention = heads.mean(axis=0) if head is None else heads[head]
        title = f"{name}, layer {layer}, {'all heads' if head is None else f'head {head}'}"
        display = cls(attention, tokens=shown.names_for(member), title=title)
        return display.plot(ax, colorbar=colorbar, **kwargs)

    def _draw(self, ax: Any, colorbar: bool = True, **kwargs: Any) -> None:
        attention = np.asarray(self.attention, float)
        names = check_names(self.tokens, len(attention))
        side = 4.2 if names is None else min(max(4.2, 2 + 0.22 * len(names)), 9)
        margin = 0.075 * min(max(map(len, names or [""])), 60)  # inches, for the longest name
        ax = self._axes(ax, (side + 0.9 + margin, side + 0.7 * margin), self.title)
        style = {"cmap": "Blues", "interpolation": "nearest"}
        floor = {} if "norm" in kwargs else {"vmin": 0}
        self.im_ = ax.imshow(attention, **style | floor | kwargs)
        for axis in (ax.xaxis, ax.yaxis):
            _label_tokens(axis, names, len(attention))
        ax.set(xlabel="Key: the token attended to", ylabel="Query")
        if colorbar:
            ax.figure.colorbar(self.im_, ax=ax, label="Share of attention", shrink=0.8)


@filled
@dataclass(eq=False, repr=False)
class TokenImportanceDisplay(_Display):
    """One row's :func:`token_importances`, as bars, drawn with matplotlib's ``bar``.

    Blue raises the prediction, and orange lowers it. A sequence's tokens stay in order. A table's
    columns are sorted by size, beside their values.

    Parameters
    ----------
    importances : array-like of shape (l,)
        One value for each token.
    {tokens_and_title}
    values : list, default=None
        The row's value in each column, if it is from a table.
    unit : str, default="log-odds"
        What the importances are measured in.

    Attributes
    ----------
    bars_ : matplotlib BarContainer
        One bar for each token, in the order of X. Of a table, the 30 largest are in view.
    {axes}
    """

    importances: ArrayLike
    _: KW_ONLY
    tokens: Sequence[str] | None = None
    title: str | None = None
    values: Sequence[Any] | None = None
    unit: str = "log-odds"

    @classmethod
    def from_estimator(
        cls,
        clf: Any,
        X: Any,
        *,
        row: int = 0,
        tokens: Sequence[str] | None = None,
        target: Any = None,
        background: Any = None,
        max_blocks: int = 256,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Plot the importances of one row's tokens, without its padding.

        Parameters
        ----------
        {one_row}
        target, background, max_blocks : optional
            As in :func:`~sktransformer.inspection.token_importances`.
        {drawing}
        """
        shown = Row(subject := subjects(clf)[0], X, row, tokens)
        options = {"target": target, "background": background, "max_blocks": max_blocks}
        found = token_importances(clf, shown.X, **options)[0, : shown.n_tokens]
        output, unit = subject.output_numbers(clf, shown.X, target)[0], "log-odds"
        if subject.has_classes:
            title = f"{'Predicted class' if target is None else 'Class'}: {clf.classes_[output]}"
        elif subject.has_quantities:
            predicted = subject.model.task.decode(subject.model.scores(shown.views)).ravel()
            which = f" for output {output}" * (len(predicted) > 1)
            title, unit = f"Prediction{which}: {predicted[output]:.4g}", "units of y"
        else:
            title = f"Label {output}"
        display = cls(found, tokens=shown.names, title=title, values=shown.values, unit=unit)
        return display.plot(ax, **kwargs)

    def _draw(self, ax: Any, **kwargs: Any) -> None:
        importances = np.asarray(self.importances, float)
        names = check_names(self.tokens, len(importances))
        n_tokens = n_shown = len(importances)
        places = np.arange(n_tokens)
        if self.values is not None:
            order = np.argsort(-np.abs(importances), kind="stable")
            places, n_shown = order.argsort(), min(n_tokens, MAX_COLUMNS)
            columns = [show_value(name) for name in names or (f"x{j}" for j in range(n_tokens))]
            names = [f"{columns[j]} = {show_value(self.values[j])}" for j in order[:n_shown]]
        longest = max(map(len, names or [""]))
        width = 6.4 if names is None else min(max(6.4, 1.5 + 0.28 * n_shown + 0.04 * longest), 12)
        ax = self._axes(ax, (width, 3.2 + 0.05 * min(longest, 50)), self.title)
        colours = ["tab:blue" if value >= 0 else "tab:orange" for value in importances]
        style = {"color": colours, "width": 0.8 if n_shown <= 64 else 1.0}
        self.bars_ = ax.bar(places, importances, **style | kwargs)
        ax.axhline(0, color="black", linewidth=0.8)
        _label_tokens(ax.xaxis, names, n_shown)
        rest = f"The largest {n_shown} of {n_tokens}" if n_shown < n_tokens else None
        ax.set(xlabel="Token" if names is None else rest, ylabel=f"Importance ({self.unit})")
        ax.set_xlim(-0.6, n_shown - 0.4)


def _plain(text: object) -> str:
    """Keep matplotlib from reading the user's dollar signs as mathematics."""
    return str(text).replace("$", r"\$")


def _label_tokens(axis: Any, labels: Sequence[str] | None, n_tokens: int) -> None:
    """Name the tokens along an axis, leaving some out if they are many, or else number them."""
    if labels is None and n_tokens > 16:
        axis.get_major_locator().set_params(integer=True)
        return
    places = range(0, n_tokens, max(-(-n_tokens // MAX_LABELS), 1))
    texts = [_plain(place if labels is None else labels[place]) for place in places]
    crowded = axis.axis_name == "x" and labels is not None and max(map(len, texts), default=0) > 2
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axis.set_ticks(places, texts, **slant)
