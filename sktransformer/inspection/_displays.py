"""What all displays share: ``plot``, and finding the axes to draw on."""

from collections.abc import Callable
from typing import Any, Self

from .._optional import import_extra
from ._docstrings import filled


@filled
class Display:
    """A subclass holds the numbers to show, and draws them in ``_draw(ax, **kwargs)``."""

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
            _, ax = pyplot.subplots(figsize=size, layout="constrained")
        if title is not None:
            ax.set_title(plain(title), fontsize="medium")
        self.ax_ = ax
        self.figure_ = ax.figure
        return ax


def plain(text: object) -> str:
    """Keep matplotlib from reading the user's dollar signs as mathematics."""
    return str(text).replace("$", r"\$")
