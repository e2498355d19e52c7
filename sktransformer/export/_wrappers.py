"""scikit-learn's wrappers around an estimator, and what they add to its answer."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils.validation import check_is_fitted

from .._base import BaseMixture

Step = Callable[[Any, Any], Any]  # from a namespace and (n, targets, any) values, to such values

# Each of these rises, so it also keeps quantiles and intervals.
_INVERSES: dict[Any, Step] = {
    None: lambda xp, values: values,
    np.exp: lambda xp, values: xp.exp(values),
    np.expm1: lambda xp, values: xp.exp(values) - 1,
    np.sinh: lambda xp, values: (xp.exp(values) - xp.exp(-values)) / 2,
}


class Threshold(NamedTuple):
    positive: int  # the number of the class that is chosen from this level on
    level: float
    is_on_scores: bool  # and not on probabilities


class Decision(NamedTuple):
    estimator: BaseMixture
    threshold: Threshold | None = None
    inverses: tuple[Step, ...] = ()  # of the transforms of y, from the innermost


def unwrap(model: Any) -> Decision:
    if isinstance(model, BaseMixture):
        return Decision(model)
    if isinstance(model, FrozenEstimator):
        return unwrap(model.estimator)
    if isinstance(model, Pipeline) and len(model) == 1:
        return unwrap(model[0])
    if isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
        return unwrap(_fitted_part(model, "estimator_"))._replace(threshold=_threshold(model))
    if isinstance(model, TransformedTargetRegressor):
        inner = unwrap(_fitted_part(model, "regressor_"))
        return inner._replace(inverses=(*inner.inverses, _inverse(model.transformer_)))
    if hasattr(model, "refit"):  # a search
        return unwrap(_fitted_part(model, "best_estimator_"))
    raise TypeError(
        f"to_onnx cannot export a {type(model).__name__}. Convert a pipeline or a calibrated "
        "classifier with skl2onnx.to_onnx(model, X[:1]), which knows this package's estimators "
        "once sktransformer.export is imported."
    )


def _fitted_part(model: Any, name: str) -> Any:
    check_is_fitted(model, name)
    return getattr(model, name)


def _threshold(model: Any) -> Threshold:
    is_on_scores = model.response_method == "decision_function"
    if isinstance(model, TunedThresholdClassifierCV):
        level = model.best_threshold_
        label = model._curve_scorer._get_pos_label()  # nothing public says which class it is
    else:
        level = (0.0 if is_on_scores else 0.5) if model.threshold == "auto" else model.threshold
        label = model.pos_label
    positive = 1 if label is None else int(model.classes_[1] == label)
    return Threshold(positive, float(level), is_on_scores)


def _inverse(transformer: Any) -> Step:
    if isinstance(transformer, FunctionTransformer) and transformer.inverse_func in _INVERSES:
        return _INVERSES[transformer.inverse_func]
    if isinstance(transformer, StandardScaler | RobustScaler | MinMaxScaler):
        # Each is a straight line, which two points give.
        ends = np.arange(2.0)[:, None].repeat(transformer.n_features_in_, axis=1)
        at_zero, at_one = transformer.inverse_transform(ends)[:, :, None]
        return lambda xp, values: values * (at_one - at_zero) + at_zero
    raise ValueError(
        f"to_onnx cannot undo the target's transform, {transformer!r}. Use a scaler, or "
        "inverse_func=numpy.exp, expm1 or sinh; or export regressor_, and undo it afterwards."
    )
