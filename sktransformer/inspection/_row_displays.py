"""Displays of one row: its attention, and its tokens' importances."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._checks import check_index
from ._attention import maps_of
from ._docstrings import filled
from ._drawing import Display, label_tokens
from ._importances import token_importances
from ._names import check_names, group_names, only_row, read_row, show_value
from ._subject import subjects

SUPPORTS, OPPOSES = "tab:blue", "tab:orange"
MAX_COLUMNS = 30  # bars for a table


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
        {clf}
        {X}
        {row}
        network : int, default=None
            Which network. None takes the heaviest of those that have attention among tokens.
        layer : int, default=0
            Which layer.
        head : int, default=None
            Which head. None shows the mean of all.
        {tokens}
        {ax}
        {colorbar}
        {kwargs_and_result}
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
        n_layers, n_heads, *_ = member.attention_shape(1)
        layer = check_index("layer", layer, n_layers)
        head = None if head is None else check_index("head", head, n_heads)
        shown = read_row(subject, only_row(X, row), row, tokens)
        n_tokens = member.attention_shape(shown.rows[member.view].lengths[0])[-1]
        heads = maps_of(subject, shown.reader, [k])[0][0, layer, :, :n_tokens, :n_tokens]
        attention = heads.mean(axis=0) if head is None else heads[head]
        title = f"{name}, layer {layer}, {'all heads' if head is None else f'head {head}'}"
        display = cls(attention, tokens=group_names(subject, shown, k), title=title)
        return display.plot(ax, colorbar=colorbar, **kwargs)

    def plot(self, ax: Any = None, *, colorbar: bool = True, **kwargs: Any) -> Self:
        """Draw the heat map.

        Parameters
        ----------
        {ax}
        {colorbar}
        {kwargs_and_result}
        """
        attention = np.asarray(self.attention, float)
        names = check_names(self.tokens, len(attention))
        side = 4.2 if names is None else min(max(4.2, 2 + 0.22 * len(names)), 9)
        margin = 0.075 * min(max(map(len, names or [""])), 60)  # inches, for the longest name
        ax = self._axes(ax, (side + 0.9 + margin, side + 0.7 * margin), self.title)
        style = {"cmap": "Blues", "interpolation": "nearest"}
        floor = {} if "norm" in kwargs else {"vmin": 0}
        self.im_ = ax.imshow(attention, **style | floor | kwargs)
        for axis in (ax.xaxis, ax.yaxis):
            label_tokens(axis, names, len(attention))
        ax.set(xlabel="Key: the token attended to", ylabel="Query")
        if colorbar:
            ax.figure.colorbar(self.im_, ax=ax, label="Share of attention", shrink=0.8)
        return self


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
        {clf}
        {X}
        {row}
        {tokens}
        target, background, max_blocks : optional
            As in :func:`~sktransformer.inspection.token_importances`.
        {ax}
        {kwargs_and_result}
        """
        subject, X = subjects(clf)[0], only_row(X, row)
        shown, output = read_row(subject, X, row, tokens), subject.output_numbers(clf, X, target)[0]
        options = {"target": target, "background": background, "max_blocks": max_blocks}
        found = token_importances(clf, X, **options)[0, : subject.token_counts(shown.rows)[0]]
        if subject.has_classes:
            title = f"{'Predicted class' if target is None else 'Class'}: {clf.classes_[output]}"
        elif subject.has_quantities:
            predicted = subject.model.task.decode(subject.model.scores(shown.rows)).ravel()
            which = f" for output {output}" * (len(predicted) > 1)
            title = f"Prediction{which}: {predicted[output]:.4g}"
        else:
            title = f"Label {output}"
        unit = "units of y" if subject.has_quantities else "log-odds"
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
        colours = [SUPPORTS if value >= 0 else OPPOSES for value in importances]
        style = {"color": colours, "width": 0.8 if n_shown <= 64 else 1.0}
        self.bars_ = ax.bar(places, importances, **style | kwargs)
        ax.axhline(0, color="black", linewidth=0.8)
        label_tokens(ax.xaxis, names, n_shown)
        rest = f"The largest {n_shown} of {n_tokens}" if n_shown < n_tokens else None
        ax.set(xlabel="Token" if names is None else rest, ylabel=f"Importance ({self.unit})")
        ax.set_xlim(-0.6, n_shown - 0.4)
