"""The parts that several public docstrings share."""

from inspect import cleandoc, isfunction
from typing import TypeVar

Documented = TypeVar("Documented")

_MODEL = """estimator
    A fitted classifier or regressor of this package, or a pipeline, search, calibration or
    tuned threshold around one."""

_SHARED = {
    "clf": f"clf : {_MODEL}",
    "model": f"model : {_MODEL}",
    "X": """X : data frame, array or list of arrays
    n rows, in any form that the model's ``predict`` accepts.""",
    "row": """row : int, default=0
    Which row of X.""",
    "tokens": """tokens : list of str, default=None
    A name for each of the row's tokens or columns. None takes the words from a pipeline's
    ``TextEmbedder``, or a data frame's column names, or else numbers.""",
    "tokens_and_title": """tokens : list of str, default=None
    A name for each token. None numbers them.
title : str, default=None
    The title.""",
    "ax": """ax : matplotlib Axes, default=None
    Where to draw. None makes a new figure.""",
    "colorbar": """colorbar : bool, default=True
    Whether to add a colour bar.""",
    "kwargs_and_result": """**kwargs : dict
    Passed to the function of matplotlib that the class names.

Returns
-------
display : object
    The display, once drawn.""",
    "axes": """ax_ : matplotlib Axes
    The axes.
figure_ : matplotlib Figure
    Their figure.""",
    "iris": """>>> from sklearn.datasets import load_iris
>>> from sktransformer import OverparamTransformerClassifier, inspection
>>> X, y = load_iris(return_X_y=True)
>>> clf = OverparamTransformerClassifier(n_networks=2, random_state=0).fit(X, y)""",
}


def filled(documented: Documented) -> Documented:
    """Replace each ``{name}`` in a docstring by the shared part of that name; in methods too."""
    methods = (getattr(own, "__func__", own) for own in vars(documented).values())
    for own in documented, *filter(isfunction, methods):
        own.__doc__ = own.__doc__ and cleandoc(own.__doc__).format_map(_SHARED)
    return documented
