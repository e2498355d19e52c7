"""What is measured of a fitted model. Each function takes the model and its `DataSet`."""

import pickle
import time

import numpy as np
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance

from ...data.suites import COVERAGE, QUANTILES


def plain(model, data):
    """The RMSE; or else the log-loss, as a mean over any labels, and the accuracy in percent."""
    y = data.y_test
    predicted = np.asarray(model.predict(data.X_test)).reshape(y.shape)
    if data.is_regression:
        return {"loss": np.sqrt(np.mean((predicted - y) ** 2))}
    figures = {"accuracy": 100 * np.mean(predicted == y)}
    if not hasattr(model, "predict_proba"):
        return figures
    proba = np.asarray(model.predict_proba(data.X_test), float)
    if y.ndim == 2:
        right = np.where(y, proba, 1 - proba)
    else:
        right = (proba * (y[:, None] == model.classes_)).sum(axis=1)
    return figures | {"loss": -np.log(np.maximum(right, 1e-15)).mean()}


def of_mixture(model, data):
    """Also the fit's own estimate of that loss, each kind's part of w, and the saved size."""
    mixture = model[-1] if hasattr(model, "steps") else model
    estimate, w = mixture.held_out_loss_, mixture.outer_weights_
    if data.is_regression:
        estimate = np.sqrt(estimate) * mixture.target_scale_[0]
    figures = {"estimate": estimate / (data.y_test.shape[1] if data.y_test.ndim == 2 else 1)}
    for a, weight in zip(mixture.architectures_, w / w.sum(), strict=True):
        figures[f"w {a['kind']}"] = round(figures.get(f"w {a['kind']}", 0) + weight, 4)
    figures |= {"networks": np.count_nonzero(w), "megabytes": len(pickle.dumps(mixture)) / 1e6}
    figures |= plain(model, data) | prediction_times(model, data)
    if data.is_regression and data.is_table:
        figures |= of_intervals(model.predict_interval(data.X_test, COVERAGE), data.y_test)
    return figures


def with_times(model, data):
    return plain(model, data) | prediction_times(model, data)


def prediction_times(model, data):
    """Milliseconds for one row, and for each row of a batch of up to 3,000: the best of several."""
    predict, batch = getattr(model, "predict_proba", model.predict), data.X_test[:3000]

    def best(X, repeats):
        times = []
        while len(times) < repeats and sum(times) < 1:
            started = time.process_time()
            predict(X)
            times.append(time.process_time() - started)
        return 1000 * min(times)

    return {"ms in batch": best(batch, 3) / len(batch), "ms for one": best(batch[:1], 20)}


def of_intervals(ends, y):
    """The coverage in percent, and the interval score of Gneiting and Raftery (2007)."""
    low, high = ends.T
    missed = np.maximum(low - y, 0) + np.maximum(y - high, 0)
    score = np.mean(high - low + 2 / (1 - COVERAGE) * missed)
    return {"coverage": 100 * np.mean(missed == 0), "interval score": score}


def of_mapie(model, data):
    return of_intervals(model.predict_interval(data.X_test)[1][:, :, 0], data.y_test)


def deviance(model, data):
    power = {"poisson": 1, "gamma": 2}[data.log_link_loss]
    return {"loss": mean_tweedie_deviance(data.y_test, model.predict(data.X_test), power=power)}


def pinball(model, data):
    """The mean over `QUANTILES`."""
    pairs = zip(np.transpose(model.predict(data.X_test)), QUANTILES, strict=True)
    return {"loss": np.mean([mean_pinball_loss(data.y_test, own, alpha=q) for own, q in pairs])}
