"""The parts that several public docstrings share."""

from inspect import cleandoc, isfunction
from typing import TypeVar

Documented = TypeVar("Documented")

_MODEL = """estimator
    A fitted classifier or regressor of this package, or a pipeline, search, calibration or
    tuned threshold around one."""
_X = """X : data frame, array or list of arrays
    n rows, in any form that the model's ``predict`` accepts."""

_SHARED = {
    "clf_and_X": f"clf : {_MODEL}\n{_X}",
    "model_and_X": f"model : {_MODEL}\n{_X}",
    "one_row": f"""clf : {_MODEL}\n{_X}
row : int, default=0
    Which row of X.
tokens : list of str, default=None
    A name for each of the row's tokens or columns. None takes the words from a pipeline's
    ``TextEmbedder``, or a data frame's column names, or else numbers.""",
    "tokens_and_title": """tokens : list of str, default=None
    A name for each token. None numbers them.
title : str, default=None
    The title.""",
    "drawing": """ax : matplotlib Axes, default=None
    Where to draw. None makes a new figure.
**kwargs : dict
    Passed to the function of matplotlib that the class names.

Returns
-------
display : object
    The display, once drawn.""",
    "axes": """ax_, figure_ : matplotlib Axes and Figure
    Where it was drawn.""",
}
_SHARED["of_a_fit"] = f"Parameters\n----------\nclf : {_MODEL}\n{_SHARED['drawing']}"


def filled(documented: Documented) -> Documented:
    """Replace each ``{name}`` in a docstring by the shared part of that name; in methods too."""
    # A classmethod keeps its function, and so its docstring, in ``__func__``.
    members = [getattr(member, "__func__", member) for member in vars(documented).values()]
    for target in [documented, *filter(isfunction, members)]:
        if target.__doc__:
            target.__doc__ = cleandoc(target.__doc__).format_map(_SHARED)
    return documented
