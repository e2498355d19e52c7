"""The classifiers that ours is compared with, at their defaults behind sensible preprocessing.

Each builder takes a `DataSet` and a seed. Only iteration limits are raised, so that solvers
converge. All models get the same values: poker_hand's suits and ranks are plain numbers for all.
"""

import warnings

import numpy as np
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

MINIROCKET_KERNEL_LENGTH = 9


def logistic(data, seed):
    return make_pipeline(_to_columns(data), LogisticRegression(max_iter=2000))


def mlp(data, seed):
    return make_pipeline(_to_columns(data), MLPClassifier(max_iter=1000, random_state=seed))


def boosting(data, seed):
    return make_pipeline(_to_columns(data), HistGradientBoostingClassifier(random_state=seed))


def forest(data, seed):
    return make_pipeline(_to_columns(data), RandomForestClassifier(n_jobs=2, random_state=seed))


def svc(data, seed):
    return make_pipeline(_to_columns(data), SVC())


def minirocket(data, seed):
    from aeon.classification.convolution_based import MiniRocketClassifier

    return make_pipeline(
        _to_tokens(data),
        FunctionTransformer(_to_aeon_layout),
        MiniRocketClassifier(n_jobs=2, random_state=seed),
    )


def torch_encoder(data, seed):
    from accuracy_torch import make_classifier

    return make_pipeline(_to_tokens(data), make_classifier(data, seed))


def minirocket_applies(data):
    """Sequences that fill its kernel after at most one step of padding."""
    return data.form != "table" and data.token_shape[0] + 1 >= MINIROCKET_KERNEL_LENGTH


def svc_probabilities(model, data, seed):
    """Test probabilities for a fitted `svc`, by libsvm's pairwise Platt scaling.

    scikit-learn 1.9 deprecates this in favour of CalibratedClassifierCV, which mostly had the
    higher log-loss in cross-validation on the training parts.
    """
    model = clone(model).set_params(svc__probability=True, svc__random_state=seed)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return model.fit(data.X_train, data.y_train).predict_proba(data.X_test)


def minirocket_probabilities(model, data, seed):
    """Test probabilities for a fitted `minirocket`, whose own are all 0 or 1.

    They are a softmax of its ridge scores, at a temperature fitted on out-of-fold training scores.
    """
    rocket = model[-1].pipeline_

    def features(X):
        return rocket[:-1].transform(model[:-1].transform(X)).astype(np.float64)

    calibrated = CalibratedClassifierCV(
        RidgeClassifier(alpha=rocket[-1].alpha_),
        method="temperature",
        cv=StratifiedKFold(5, shuffle=True, random_state=seed),
        ensemble=False,
    )
    calibrated.fit(features(data.X_train), data.y_train)
    return calibrated.predict_proba(features(data.X_test))


def _to_columns(data):
    """A transformer to (n, columns): letters one-hot, numbers scaled, padding at the mean."""
    if data.form == "letters":
        return make_pipeline(
            FunctionTransformer(_split_letters),
            OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        )
    return make_pipeline(
        FunctionTransformer(lambda X: X.reshape(len(X), -1).astype(np.float64)),
        StandardScaler(),
        FunctionTransformer(np.nan_to_num),
    )


def _to_tokens(data):
    """A transformer that turns letters into one-hot (n, l, d) and leaves numbers alone."""
    if data.form != "letters":
        return FunctionTransformer()
    alphabet = np.unique(_split_letters(data.X_train))
    return FunctionTransformer(
        lambda X: (_split_letters(X)[:, :, None] == alphabet).astype(np.float32)
    )


def _split_letters(strings):
    return np.array([list(string) for string in strings])


def _to_aeon_layout(X):
    """(n, l, d) to (n, d, l), padded with zeros as MiniRocket's convolutions are."""
    missing = max(0, MINIROCKET_KERNEL_LENGTH - X.shape[1])
    X = np.pad(np.nan_to_num(X), [(0, 0), (0, missing), (0, 0)])
    return np.ascontiguousarray(X.transpose(0, 2, 1))
