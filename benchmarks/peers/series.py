"""The models for series that ours is compared with, at their defaults."""

from functools import cache

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC


def _flattened(make_classifier):
    """Letters become one-hot, numbers are scaled, and padding is at the mean."""

    def build(data):
        if data.has_letters:
            letters = FunctionTransformer(lambda X: np.array([list(string) for string in X]))
            one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
            return make_pipeline(letters, one_hot, make_classifier())
        flat = FunctionTransformer(lambda X: X.reshape(len(X), -1).astype(np.float64))
        fill_padding = FunctionTransformer(np.nan_to_num)
        return make_pipeline(flat, StandardScaler(), fill_padding, make_classifier())

    return build


# Only the limits on iterations are raised, so that the solvers converge.
SCIKIT_LEARN = {
    "logistic regression": _flattened(lambda: LogisticRegression(max_iter=2000)),
    "MLP": _flattened(lambda: MLPClassifier(max_iter=1000, random_state=0)),
    "SVC": _flattened(SVC),
    "histogram boosting": _flattened(lambda: HistGradientBoostingClassifier(random_state=0)),
    "random forest": _flattened(lambda: RandomForestClassifier(random_state=0)),
}


def channels_first(data):
    """The set as aeon reads it: (rows, channels, steps), with zeros for padding."""
    return data.map(lambda X: np.ascontiguousarray(np.nan_to_num(X).swapaxes(1, 2)))


@cache
def _compiled_hydra():
    from aeon.classification.convolution_based import MultiRocketHydraClassifier

    for n_channels in (1, 2):  # each compiles
        X = np.random.default_rng(0).normal(size=(10, n_channels, 20)).astype(np.float32)
        MultiRocketHydraClassifier().fit(X, np.arange(10) % 2).predict(X)
    return MultiRocketHydraClassifier


def hydra(data):
    """aeon's MultiRocket-Hydra, for its time. Its accuracy is reported as published."""
    return _compiled_hydra()(random_state=0)
