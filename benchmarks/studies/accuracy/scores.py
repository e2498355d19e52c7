"""What is measured of a fitted model. A score takes the model and its `DataSet`."""

import pickle
import time

import numpy as np
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance

from ...data.suites import COVERAGE, QUANTILES
from ..ours import mixture_of

MIN_PROBABILITY = 1e-15  # keeps the log-loss finite when a model rules out the true class
MAX_EXPORTED_COLUMNS = 100
MAX_BATCH_ROWS = 3000  # enough that the cost of the call itself is negligible


def plain(model, data):
    """The RMSE; or else the log-loss, as a mean over any labels, and the accuracy in percent."""
    y = data.y_test
    predicted = np.asarray(model.predict(data.X_test)).reshape(y.shape)
    if data.is_regression:
        return {"loss": np.sqrt(np.mean((predicted - y) ** 2))}
    figures = {"accuracy": 100 * np.mean(predicted == y)}
    if hasattr(model, "predict_proba"):
        figures["loss"] = _log_loss(model, data.X_test, y)
    return figures


def _log_loss(model, X, y):
    probabilities = np.asarray(model.predict_proba(X), float)
    if y.ndim == 2:  # several labels
        of_truth = np.where(y, probabilities, 1 - probabilities)
    else:
        of_truth = (probabilities * (y[:, None] == model.classes_)).sum(axis=1)
    return -np.log(np.maximum(of_truth, MIN_PROBABILITY)).mean()


def of_mixture(model, data):
    """Also the fit's own estimate of that loss, each kind's share of the weight, and the size."""
    mixture = mixture_of(model)
    figures = {"estimate": _estimated_loss(mixture, data)}
    total_weight = sum(mixture.kinds_.values()) or 1
    for kind, weight in mixture.kinds_.items():
        figures[f"w {kind}"] = round(weight / total_weight, 4)
    figures["networks"] = np.count_nonzero(mixture.outer_weights_)
    if _can_be_exported(mixture):
        from sktransformer.export import to_onnx  # the peers' environments lack the package

        figures["graph megabytes"] = to_onnx(mixture).ByteSize() / 1e6
    figures |= with_size(model, data)
    if data.is_regression and data.is_table:
        figures |= of_intervals(model.predict_interval(data.X_test, COVERAGE), data.y_test)
    return figures


def _can_be_exported(mixture):
    """Very wide tables are left out too: their graphs take minutes to build."""
    is_plain = {network["view"] for network in mixture.architectures_} == {"table"}
    has_tokens = {"text", "sequence"} & set(getattr(mixture, "feature_types_", ()))
    return is_plain and not has_tokens and mixture.n_features_in_ <= MAX_EXPORTED_COLUMNS


def _estimated_loss(mixture, data):
    """``held_out_loss_``, in the units of `plain`."""
    estimate = mixture.held_out_loss_
    if data.is_regression:
        estimate = np.sqrt(estimate) * mixture.target_scale_[0]
    n_labels = data.y_test.shape[1] if data.y_test.ndim == 2 else 1
    return estimate / n_labels


def with_size(model, data):
    return with_times(model, data) | {"megabytes": len(pickle.dumps(mixture_of(model))) / 1e6}


def with_times(model, data):
    return plain(model, data) | prediction_times(model, data)


def prediction_times(model, data):
    """Milliseconds for each row of a batch, and for one row alone."""
    predict = getattr(model, "predict_proba", model.predict)
    batch = data.X_test[:MAX_BATCH_ROWS]
    return {
        "ms in batch": _least_milliseconds(predict, batch, max_repeats=3) / len(batch),
        "ms for one": _least_milliseconds(predict, batch[:1], max_repeats=20),
    }


def _least_milliseconds(predict, X, max_repeats):
    """The repeats stop early once they have taken a second."""
    seconds = []
    while len(seconds) < max_repeats and sum(seconds) < 1:
        started = time.process_time()
        predict(X)
        seconds.append(time.process_time() - started)
    return 1000 * min(seconds)


def of_intervals(ends, y):
    """The coverage in percent, and the interval score of Gneiting and Raftery (2007)."""
    low, high = ends.T
    missed_by = np.maximum(low - y, 0) + np.maximum(y - high, 0)
    score = np.mean(high - low + 2 / (1 - COVERAGE) * missed_by)
    return {"coverage": 100 * np.mean(missed_by == 0), "interval score": score}


def of_mapie(model, data):
    _, intervals = model.predict_interval(data.X_test)  # (rows, 2, levels)
    return of_intervals(intervals[:, :, 0], data.y_test)


def deviance(model, data):
    power = {"poisson": 1, "gamma": 2}[data.log_link_loss]
    return {"loss": mean_tweedie_deviance(data.y_test, model.predict(data.X_test), power=power)}


def pinball(model, data):
    """The mean over `QUANTILES`."""
    by_quantile = np.transpose(model.predict(data.X_test))
    losses = [
        mean_pinball_loss(data.y_test, predicted, alpha=quantile)
        for predicted, quantile in zip(by_quantile, QUANTILES, strict=True)
    ]
    return {"loss": np.mean(losses)}
