"""Finding the classifier in what the user passed, and the rows as that classifier sees them."""

from numbers import Integral
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._classifier import OverparamTransformerClassifier
from .._input.reading import Reader
from .._input.scaling import standardise
from .._network.batch import Sequences


def find_classifier(clf: Any) -> OverparamTransformerClassifier:
    """``clf`` itself, or the last step of a pipeline."""
    if isinstance(clf, Pipeline):
        return find_classifier(clf[-1])
    if not isinstance(clf, OverparamTransformerClassifier):
        remedy = " Pass its best_estimator_." if hasattr(clf, "best_estimator_") else ""
        raise TypeError(
            "clf must be an OverparamTransformerClassifier, or a Pipeline that ends in one; got "
            f"{type(clf).__name__}.{remedy}"
        )
    check_is_fitted(clf)
    return clf


def transformers(clf: Any) -> list[Any]:
    """The steps in front of the classifier, with nested pipelines laid flat."""

    def flatten(step: Any) -> list[Any]:
        if isinstance(step, Pipeline):
            return [leaf for _, inner in step.steps for leaf in flatten(inner)]
        return [] if step is None or isinstance(step, str) else [step]  # "passthrough"

    return flatten(clf)[:-1]


def classifier_input(clf: Any, X: Any) -> Any:
    for step in transformers(clf):
        X = step.transform(X)
    return X


def standardised(classifier: OverparamTransformerClassifier, X: Reader, part: slice) -> Sequences:
    return standardise(X.take(part), classifier._state["scaling"])


def check_index(name: str, value: Any, count: int) -> int:
    """A position among ``count`` things; negative ones count from the end."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not -count <= int(value) < count
    ):
        raise ValueError(f"{name} must be an integer from 0 to {count - 1}; got {name}={value!r}.")
    return int(value) % count
