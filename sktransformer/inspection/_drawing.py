"""What the displays share."""

from collections.abc import Sequence
from typing import Any

from .._optional import import_extra

MAX_LABELS = 40  # along one axis


def get_axes(ax: Any, display: object, size: tuple[float, float]) -> Any:
    """``ax``, or the axes of a new figure of this size."""
    if ax is not None:
        return ax
    pyplot = import_extra("matplotlib.pyplot", "plot", type(display).__name__)
    return pyplot.subplots(figsize=size, layout="constrained")[1]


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
