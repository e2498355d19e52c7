"""The displays of one row: the attention among its tokens, and their importances."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy import ndarray as Array
from numpy.typing import ArrayLike

from .._checks import check_index
from ._attention import maps_of
from ._displays import Display, plain
from ._docstrings import filled
from ._names import Row, check_names, show_value
from ._subject import subjects
from ._token_importances import token_importances

MAX_COLUMNS = 30  # bars for a table; more would not leave each its label
MAX_LABELS = 40  # along one axis; more would overlap
MAX_NUMBERED = 16  # tokens that each get a number; for more, matplotlib chooses round ones
MAX_SPACED_BARS = 64  # with more, the gaps between them would show as stripes


@filled
@dataclass(eq=False, repr=False)
class AttentionDisplay(Display):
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
        network = check_index("network", network, len(subject.networks))
        member = subject.networks[network]
        name = f"Network {network} ({member.kind})"
        if not attends[network]:
            return cls._plot_notice(f"{name} has no attention among tokens", ax, **kwargs)

        shown = Row(subject, X, row, tokens)
        n_input_tokens = shown.views[member.view].lengths[0]
        n_layers, n_heads, n_tokens, _ = member.attention_shape(n_input_tokens)
        layer = check_index("layer", layer, n_layers)
        if head is not None:
            head = check_index("head", head, n_heads)
        (maps,) = maps_of(subject, shown.reader, [network])
        by_head = maps[0, layer, :, :n_tokens, :n_tokens]
        if head is None:
            attention = by_head.mean(axis=0)
            title = f"{name}, layer {layer}, all heads"
        else:
            attention = by_head[head]
            title = f"{name}, layer {layer}, head {head}"
        display = cls(attention, tokens=shown.names_for(member), title=title)
        return display.plot(ax, colorbar=colorbar, **kwargs)

    @classmethod
    def _plot_notice(cls, notice: str, ax: Any, **kwargs: Any) -> Self:
        """A display with all its attributes, of which only the title is visible."""
        display = cls(np.zeros((1, 1)), title=notice)
        display.plot(ax, colorbar=False, **kwargs)
        display.im_.set_visible(False)
        display.ax_.set_axis_off()
        return display

    def _draw(self, ax: Any, colorbar: bool = True, **kwargs: Any) -> None:
        attention = np.asarray(self.attention, float)
        names = check_names(self.tokens, len(attention))
        ax = self._axes(ax, _heat_map_size(names), self.title)
        style: dict[str, Any] = {"cmap": "Blues", "interpolation": "nearest"}
        if "norm" not in kwargs:  # matplotlib refuses the two together
            style["vmin"] = 0
        self.im_ = ax.imshow(attention, **style | kwargs)
        for axis in (ax.xaxis, ax.yaxis):
            _label_tokens(axis, names, len(attention))
        ax.set(xlabel="Key: the token attended to", ylabel="Query")
        if colorbar:
            ax.figure.colorbar(self.im_, ax=ax, label="Share of attention", shrink=0.8)


@filled
@dataclass(eq=False, repr=False)
class TokenImportanceDisplay(Display):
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
        shown = Row(subjects(clf)[0], X, row, tokens)
        importances = token_importances(
            clf, shown.X, target=target, background=background, max_blocks=max_blocks
        )
        display = cls(
            importances[0, : shown.n_tokens],
            tokens=shown.names,
            title=_name_of_output(clf, shown, target),
            values=shown.values,
            unit="units of y" if shown.subject.has_quantities else "log-odds",
        )
        return display.plot(ax, **kwargs)

    def _draw(self, ax: Any, **kwargs: Any) -> None:
        importances = np.asarray(self.importances, float)
        n_tokens = len(importances)
        labels = check_names(self.tokens, n_tokens)
        if self.values is None:
            places = np.arange(n_tokens)
            n_shown = n_tokens
        else:
            places, labels = _largest_first(importances, labels, self.values)
            n_shown = len(labels)

        ax = self._axes(ax, _bar_chart_size(labels, n_shown), self.title)
        colours = ["tab:blue" if value >= 0 else "tab:orange" for value in importances]
        style = {"color": colours, "width": 0.8 if n_shown <= MAX_SPACED_BARS else 1.0}
        self.bars_ = ax.bar(places, importances, **style | kwargs)
        ax.axhline(0, color="black", linewidth=0.8)
        _label_tokens(ax.xaxis, labels, n_shown)
        xlabel = None
        if labels is None:
            xlabel = "Token"
        elif n_shown < n_tokens:
            xlabel = f"The largest {n_shown} of {n_tokens}"
        ax.set(xlabel=xlabel, ylabel=f"Importance ({self.unit})")
        ax.set_xlim(-0.6, n_shown - 0.4)


def _name_of_output(model: Any, row: Row, target: Any) -> str:
    """The class, label or predicted quantity that a row's importances explain."""
    subject = row.subject
    output = subject.output_numbers(model, row.X, target)[0]
    if subject.has_classes:
        heading = "Predicted class" if target is None else "Class"
        return f"{heading}: {model.classes_[output]}"
    if not subject.has_quantities:
        return f"Label {output}"
    predicted = subject.model.task.decode(subject.model.scores(row.views)).ravel()
    heading = f"Prediction for output {output}" if len(predicted) > 1 else "Prediction"
    return f"{heading}: {predicted[output]:.4g}"


def _largest_first(
    importances: Array, names: list[str] | None, values: Sequence[Any]
) -> tuple[Array, list[str]]:
    """The place of each column's bar, and the labels of the places that are in view."""
    names = names or [f"x{j}" for j in range(len(importances))]
    order = np.argsort(-np.abs(importances), kind="stable")
    labels = [f"{show_value(names[j])} = {show_value(values[j])}" for j in order[:MAX_COLUMNS]]
    return order.argsort(), labels


def _heat_map_size(labels: list[str] | None) -> tuple[float, float]:
    """In inches: a square that grows with the labels, room for the longest, and a colour bar."""
    side = 4.2 if labels is None else min(max(4.2, 2 + 0.22 * len(labels)), 9)
    margin = 0.075 * min(_longest(labels), 60)
    return side + 0.9 + margin, side + 0.7 * margin


def _bar_chart_size(labels: list[str] | None, n_bars: int) -> tuple[float, float]:
    """In inches: wider with more labelled bars, and taller with longer labels."""
    longest = _longest(labels)
    width = 6.4 if labels is None else min(max(6.4, 1.5 + 0.28 * n_bars + 0.04 * longest), 12)
    return width, 3.2 + 0.05 * min(longest, 50)


def _longest(labels: Sequence[str] | None) -> int:
    return max(map(len, labels or ()), default=0)


def _label_tokens(axis: Any, labels: Sequence[str] | None, n_tokens: int) -> None:
    """Name the tokens along an axis, leaving some out if they are many, or else number them."""
    if labels is None and n_tokens > MAX_NUMBERED:
        axis.get_major_locator().set_params(integer=True)
        return
    stride = max(math.ceil(n_tokens / MAX_LABELS), 1)
    places = range(0, n_tokens, stride)
    texts = [plain(place if labels is None else labels[place]) for place in places]
    is_crowded = axis.axis_name == "x" and labels is not None and _longest(texts) > 2
    if is_crowded:
        axis.set_ticks(places, texts, rotation=45, ha="right", rotation_mode="anchor")
    else:
        axis.set_ticks(places, texts)
