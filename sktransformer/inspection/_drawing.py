"""What the displays share."""

from collections.abc import Callable, Sequence
from typing import Any, Self

from .._optional import import_extra
from ._docstrings import filled

MAX_LABELS = 40  # along one axis


@filled
class Display:
    _draw: Callable[..., None]

    def plot(self, ax: Any = None, **kwargs: Any) -> Self:
        """Draw the display.

        Parameters
        ----------
        {ax}
        {kwargs_and_result}
        """
        self._draw(ax, **kwargs)
        return self

    def _axes(self, ax: Any, size: tuple[float, float], title: str | None = None) -> Any:
        """Keep ``ax``, or the axes of a new figure of this size, and return them."""
        if ax is None:
            pyplot = import_extra("matplotlib.pyplot", "plot", type(self).__name__)
            ax = pyplot.subplots(figsize=size, layout="constrained")[1]
        if title is not None:
            ax.set_title(plain(title), fontsize="medium")
        self.ax_, self.figure_ = ax, ax.figure
        return ax


def plain(text: object) -> str:
    """Keep matplotlib from reading the user's dollar signs as mathematics."""
    return str(text).replace("$", r"\$")


def label_tokens(axis: Any, labels: Sequence[str] | None, n_tokens: int) -> None:
    """Name the tokens along an axis, leaving some out if they are many, or else number them."""
    if labels is None and n_tokens > 16:
        axis.get_major_locator().set_params(integer=True)
        return
    places = range(0, n_tokens, max(-(-n_tokens // MAX_LABELS), 1))
    texts = [plain(place if labels is None else labels[place]) for place in places]
    crowded = axis.axis_name == "x" and labels is not None and max(map(len, texts), default=0) > 2
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axis.set_ticks(places, texts, **slant)
