"""The display of one row's attention."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._checks import check_index
from ._attention import allocate_maps
from ._drawing import get_axes, label_tokens, plain
from ._subject import Subject
from ._token_names import check_names, group_names, read_row


class AttentionDisplay:
    """One layer's attention on one row, as a heat map of queries against keys.

    Build it with :meth:`from_estimator`.

    Parameters
    ----------
    attention : array-like of shape (t, t)
        The attention that each query pays to each key.
    tokens : list of str, default=None
        A name for each of the t tokens. None numbers them.
    title : str, default=None
        The title.

    Attributes
    ----------
    im_ : matplotlib AxesImage
        The heat map.
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        Their figure.

    See Also
    --------
    attention_maps : The maps of all rows, networks, layers and heads.
    """

    def __init__(
        self, attention: ArrayLike, *, tokens: Sequence[str] | None = None, title: str | None = None
    ) -> None:
        self.attention = attention
        self.tokens = tokens
        self.title = title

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
        clf : estimator
            A fitted model, as in :func:`~sktransformer.inspection.token_importances`.
        X : array-like or list of arrays
            Rows, in any form that ``clf.predict`` accepts.
        row : int, default=0
            Which row of X.
        network : int, default=None
            Which network. None takes the heaviest of those that have attention.
        layer : int, default=0
            Which layer.
        head : int, default=None
            Which head. None shows the mean of all.
        tokens : list of str, default=None
            A name for each of the row's tokens or columns. None takes the words from a pipeline's
            ``TextEmbedder``, or a data frame's column names, or else numbers.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        colorbar : bool, default=True
            Whether to add a colour bar.
        **kwargs : dict
            Passed to matplotlib's ``imshow``.

        Returns
        -------
        display : AttentionDisplay
            The plotted display.
        """
        subject = Subject.first_in(clf)
        attends = [a["attention"] != "none" for a in subject.estimator.architectures_]
        if network is None and any(attends):
            network = int(np.where(attends, subject.estimator.outer_weights_, -1).argmax())
        network = check_index("network", network or 0, len(subject.networks))
        architecture = subject.estimator.architectures_[network]
        if not attends[network]:
            title = f"Network {network} ({architecture['kind']}) has no attention among tokens"
            display = cls(np.zeros((1, 1)), title=title).plot(ax, colorbar=False, **kwargs)
            display.im_.set_visible(False)
            display.ax_.set_axis_off()
            return display
        layer = check_index("layer", layer, architecture["n_layers"])
        head = None if head is None else check_index("head", head, architecture["n_heads"])
        shown = read_row(subject, X, row, tokens)

        length = int(shown.rows[subject.networks[network].view].lengths[0])
        (maps,) = allocate_maps(subject, {network: length}, 1)
        subject.model.fill_attention(network, maps, shown.rows)
        attention = maps[0, layer].mean(axis=0) if head is None else maps[0, layer, head]
        names = group_names(subject, shown, network)
        heads = "all heads" if head is None else f"head {head}"
        title = f"Network {network} ({architecture['kind']}), layer {layer}, {heads}"
        return cls(attention, tokens=names, title=title).plot(ax, colorbar=colorbar, **kwargs)

    def plot(self, ax: Any = None, *, colorbar: bool = True, **kwargs: Any) -> Self:
        """Draw the heat map.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        colorbar : bool, default=True
            Whether to add a colour bar.
        **kwargs : dict
            Passed to matplotlib's ``imshow``.

        Returns
        -------
        display : AttentionDisplay
            This display.
        """
        attention = np.asarray(self.attention, float)
        names = check_names(self.tokens, len(attention))
        side = 4.2 if names is None else min(max(4.2, 2 + 0.22 * len(names)), 9)
        margin = 0.075 * min(max(map(len, names or [""])), 60)  # inches, for the longest name
        ax = get_axes(ax, self, (side + 0.9 + margin, side + 0.7 * margin))
        style: dict[str, Any] = {"cmap": "Blues", "interpolation": "nearest"}
        if "norm" not in kwargs:
            style["vmin"] = 0
        self.im_ = ax.imshow(attention, **style | kwargs)
        for axis in (ax.xaxis, ax.yaxis):
            label_tokens(axis, names, len(attention))
        ax.set(xlabel="Key: the token attended to", ylabel="Query")
        if self.title is not None:
            ax.set_title(plain(self.title), fontsize="medium")
        if colorbar:
            ax.figure.colorbar(self.im_, ax=ax, label="Share of attention", shrink=0.8)
        self.ax_, self.figure_ = ax, ax.figure
        return self
