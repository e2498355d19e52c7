"""The estimators as steps of a graph that skl2onnx builds."""

from importlib.util import find_spec
from typing import Any

import numpy as np

from .._base import fitted_model
from .._classifier import OverparamTransformerClassifier
from .._data.targets import Quantities
from .._optional import import_extra
from .._regressor import OverparamTransformerRegressor
from ._definitions import Namespace
from ._onnx import trace_mixture
from ._outputs import classifier_outputs, quantities
from ._wrappers import Decision


def register() -> None:
    """Nothing happens unless skl2onnx is installed."""
    if find_spec("skl2onnx") is None:
        return
    from skl2onnx import update_registered_converter
    from skl2onnx._parse import _parse_sklearn_classifier  # adds ZipMap, as for its own
    from skl2onnx.common.shape_calculator import calculate_linear_classifier_output_shapes

    update_registered_converter(
        OverparamTransformerClassifier,
        "OverparamTransformerClassifier",
        calculate_linear_classifier_output_shapes,
        _convert,
        parser=_parse_sklearn_classifier,
        options={"zipmap": [True, False, "columns"], "raw_scores": [True, False], "nocl": [False]},
    )
    update_registered_converter(
        OverparamTransformerRegressor, "OverparamTransformerRegressor", _regressor_shapes, _convert
    )


def _regressor_shapes(operator: Any) -> None:
    n_outputs = fitted_model(operator.raw_operator).mixture.n_outputs
    operator.outputs[0].type = type(operator.inputs[0].type)([None, n_outputs])


def _convert(scope: Any, operator: Any, container: Any) -> None:
    """Earlier steps give one array of numbers, whose precision the outputs take."""
    from skl2onnx.common.data_types import guess_numpy_type
    from skl2onnx.helpers.integration import add_onnx_graph

    estimator = operator.raw_operator
    fitted = fitted_model(estimator)
    if len(operator.inputs) > 1 or fitted.transform.layout.columns:
        raise ValueError(
            "Within skl2onnx the estimator must read one array of numbers. Encode the other "
            "columns in an earlier step, or export it alone with sktransformer.export.to_onnx."
        )
    library = import_extra("ndonnx", "onnx", "to_onnx")
    xp = Namespace(library)
    dtype = library.from_numpy_dtype(np.dtype(guess_numpy_type(operator.inputs[0].type)))
    X = xp.argument(shape=("n", estimator.n_features_in_), dtype=dtype)
    _, scores = trace_mixture(xp, fitted, xp.astype(X, xp.float64))

    task = fitted.task
    if isinstance(task, Quantities):
        outputs = {"variable": xp.astype(quantities(xp, task, scores), dtype)}
    else:
        outputs = classifier_outputs(xp, task, scores, Decision(estimator))
        values = outputs["probabilities"]
        if container.get_options(estimator, {"raw_scores": False})["raw_scores"]:
            values = scores * np.array([-1.0, 1.0]) if fitted.mixture.n_outputs == 1 else scores
        outputs["probabilities"] = xp.astype(values, dtype)
    add_onnx_graph(scope, operator, container, xp.build({"X": X}, outputs))
