"""The display of one row's token importances."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ._drawing import get_axes, label_tokens, plain
from ._importances import occlude
from ._masking import token_counts
from ._subject import Subject
from ._token_names import check_names, read_row, show_value

SUPPORTS, OPPOSES = "tab:blue", "tab:orange"
MAX_COLUMNS = 30  # bars for a table


class TokenImportanceDisplay:
    """One row's token importances, as bars: blue raises the prediction, and orange lowers it.

    A sequence's tokens stay in order. A table's columns are sorted by size, beside their values.
    Build it with :meth:`from_estimator`.

    Parameters
    ----------
    importances : array-like of shape (l,)
        One value for each token.
    tokens : list of str, default=None
        A name for each token. None numbers them.
    title : str, default=None
        The title.
    values : list, default=None
        The row's value in each column, if it is from a table.
    unit : str, default="log-odds"
        What the importances are measured in.

    Attributes
    ----------
    bars_ : matplotlib BarContainer
        One bar for each token, in the order of X. Of a table, the 30 largest are in view.
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        Their figure.

    See Also
    --------
    token_importances : The importances of all rows, and what they mean.
    """

    def __init__(
        self,
        importances: ArrayLike,
        *,
        tokens: Sequence[str] | None = None,
        title: str | None = None,
        values: Sequence[Any] | None = None,
        unit: str = "log-odds",
    ) -> None:
        self.importances = importances
        self.tokens = tokens
        self.title = title
        self.values = values
        self.unit = unit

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
        clf : estimator
            A fitted model, as in :func:`~sktransformer.inspection.token_importances`.
        X : array-like or list of arrays
            Rows, in any form that ``clf.predict`` accepts.
        row : int, default=0
            Which row of X.
        tokens : list of str, default=None
            A name for each of the row's tokens or columns. None takes the words from a pipeline's
            ``TextEmbedder``, or a data frame's column names, or else numbers.
        target : class, int or None, default=None
            As in :func:`~sktransformer.inspection.token_importances`.
        background : same form as X, default=None
            As in :func:`~sktransformer.inspection.token_importances`.
        max_blocks : int, default=256
            As in :func:`~sktransformer.inspection.token_importances`.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        **kwargs : dict
            Passed to matplotlib's ``bar``.

        Returns
        -------
        display : TokenImportanceDisplay
            The plotted display.
        """
        importances = []
        for subject in Subject.all_in(clf):
            shown = read_row(subject, X, row, tokens)
            outputs = np.broadcast_to(subject.output_numbers(clf, X, target), len(shown.reader))
            which = slice(shown.number, shown.number + 1)
            found = occlude(subject, shown.reader, which, outputs, background, max_blocks)
            importances.append(found[0, : token_counts(subject, shown.rows)[0]])
        output = outputs[which]
        if subject.has_classes:
            what = "Predicted class" if target is None else "Class"
            title = f"{what}: {clf.classes_[output[0]]}"
        elif not subject.has_quantities:
            title = f"Label {output[0]}"
        else:
            predicted = subject.model.task.decode(subject.model.scores(shown.rows)).ravel()
            which = f" for output {output[0]}" * (len(predicted) > 1)
            title = f"Prediction{which}: {predicted[output[0]]:.4g}"
        return cls(
            np.mean(importances, axis=0),
            tokens=shown.names,
            title=title,
            values=shown.values,
            unit="units of y" if subject.has_quantities else "log-odds",
        ).plot(ax, **kwargs)

    def plot(self, ax: Any = None, **kwargs: Any) -> Self:
        """Draw the bars.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        **kwargs : dict
            Passed to matplotlib's ``bar``.

        Returns
        -------
        display : TokenImportanceDisplay
            This display.
        """
        importances = np.asarray(self.importances, float)
        names = check_names(self.tokens, len(importances))
        n_tokens = n_shown = len(importances)
        places = np.arange(n_tokens)
        if self.values is not None:
            order = np.argsort(-np.abs(importances), kind="stable")
            places, n_shown = order.argsort(), min(n_tokens, MAX_COLUMNS)
            names = [
                f"{show_value(names[j]) if names else f'x{j}'} = {show_value(self.values[j])}"
                for j in order[:n_shown]
            ]
        longest = max(map(len, names or [""]))
        width = 6.4 if names is None else min(max(6.4, 1.5 + 0.28 * n_shown + 0.04 * longest), 12)
        ax = get_axes(ax, self, (width, 3.2 + 0.05 * min(longest, 50)))
        colours = [SUPPORTS if value >= 0 else OPPOSES for value in importances]
        style = {"color": colours, "width": 0.8 if n_shown <= 64 else 1.0}
        self.bars_ = ax.bar(places, importances, **style | kwargs)
        ax.axhline(0, color="black", linewidth=0.8)
        label_tokens(ax.xaxis, names, n_shown)
        rest = f"The largest {n_shown} of {n_tokens}" if n_shown < n_tokens else None
        ax.set(xlabel="Token" if names is None else rest, ylabel=f"Importance ({self.unit})")
        ax.set_xlim(-0.6, n_shown - 0.4)
        if self.title is not None:
            ax.set_title(plain(self.title), fontsize="medium")
        self.ax_, self.figure_ = ax, ax.figure
        return self
