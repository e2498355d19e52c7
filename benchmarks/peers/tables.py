"""The models for tables that ours is compared with. Each takes a `DataSet`, and is fitted on it."""

import tempfile

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from ..data.suites import COVERAGE, QUANTILES

MAX_BOOSTING_LEVELS = 254  # histogram boosting refuses a category with more levels than bins


def constant(data):
    return DummyRegressor() if data.is_regression else DummyClassifier()


def with_calendar(X):
    """A date becomes its time, hour, weekday and day of the year, and a category a string."""
    X = X.copy()
    for name in list(X):
        if X[name].dtype.kind == "M":
            for part in ("hour", "day_of_week", "day_of_year"):
                X[f"{name} {part}"] = getattr(X[name].dt, part)
            X[name] = X[name].dt.as_unit("s").astype("int64")
        elif X[name].dtype.kind not in "fiub":
            X[name] = X[name].astype(object).map(str)
    return X


def catboost(data, **options):
    """At its defaults on one thread, with strings as categories and tweets as text."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    options |= {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
    if data.entry.task == "labels":
        return OneVsRestClassifier(CatBoostClassifier(**options))
    strings = [name for name, dtype in data.X_train.dtypes.items() if dtype.kind not in "fiubM"]
    options["cat_features"] = tuple(name for name in strings if name != "text")
    options["text_features"] = ["text"] if "text" in strings else None
    if data.is_regression:
        return CatBoostRegressor(**options)
    return CatBoostClassifier(**options)


class BaggedCatBoost:
    """As in the TabArena benchmark: the mean of eight fits, each stopped by its held-out fold."""

    def __init__(self, data):
        self._data = data

    def fit(self, X, y):
        splitter = KFold if self._data.is_regression else StratifiedKFold
        self.classes_ = np.unique(y)
        self._models = []
        for train, held_out in splitter(8, shuffle=True, random_state=0).split(X, y):
            held_out = held_out[np.isin(y[held_out], y[train]) | self._data.is_regression]
            model = catboost(self._data, learning_rate=0.05, iterations=3000)
            model.fit(
                X.iloc[train],
                y[train],
                eval_set=(X.iloc[held_out], y[held_out]),
                early_stopping_rounds=100,
            )
            self._models.append(model)
        return self

    def predict(self, X):
        if self._data.is_regression:
            return np.mean([model.predict(X) for model in self._models], axis=0)
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def predict_proba(self, X):
        """A fit may lack a class that has one row."""
        total = np.zeros((len(X), len(self.classes_)))
        for model in self._models:
            total[:, np.searchsorted(self.classes_, model.classes_)] += model.predict_proba(X)
        return total / len(self._models)


def catboost_log_link(data):
    """It has no gamma loss, so it gets Tweedie's with a power just below 2."""
    is_count = data.log_link_loss == "poisson"
    model = catboost(data, loss_function="Poisson" if is_count else "Tweedie:variance_power=1.99")
    # These losses start from a prediction of 1, so the targets are scaled to that mean.
    scale = data.y_train.mean()
    return TransformedTargetRegressor(
        model, func=lambda y: y / scale, inverse_func=lambda y: y * scale
    )


def catboost_quantiles(data):
    return catboost(data, loss_function=f"MultiQuantile:alpha={','.join(map(str, QUANTILES))}")


class Mapie:
    """MAPIE's cross-conformal intervals around CatBoost, with five folds of rows or of groups."""

    def __init__(self, data):
        from mapie.regression import CrossConformalRegressor

        folds = KFold(5, shuffle=True, random_state=0) if data.groups is None else GroupKFold(5)
        self._model = CrossConformalRegressor(catboost(data), COVERAGE, cv=folds)
        self._groups = data.groups

    def fit(self, X, y):
        self._model.fit_conformalize(X, y, groups=self._groups)

    def predict_interval(self, X):
        return self._model.predict_interval(X)


def histogram_boosting(data, **options):
    """At its defaults. Of a column with very many levels, it gets the commonest."""
    X = with_calendar(data.X_train)
    levels = {
        name: X[name].value_counts().index[:MAX_BOOSTING_LEVELS]
        for name in X
        if X[name].dtype.kind not in "fiub"
    }

    def prepare(X):
        X = with_calendar(X)
        for name, known in levels.items():
            X[name] = pd.Categorical(X[name].where(X[name].isin(known)), known)
        has_values = data.X_train.notna().any()  # the new calendar columns are not in this
        return X.loc[:, has_values.reindex(X.columns, fill_value=True)]

    cls = HistGradientBoostingRegressor if data.is_regression else HistGradientBoostingClassifier
    return make_pipeline(FunctionTransformer(prepare), cls(random_state=0, **options))


class AutoGluon:
    """Its ``TabularPredictor`` on one core, with five bagged folds and no stacking."""

    def __init__(self, data, time_limit=90):
        self.is_regression = data.is_regression
        self.time_limit = time_limit

    def fit(self, X, y):
        from autogluon.tabular import TabularPredictor

        self._folder = tempfile.TemporaryDirectory()  # it keeps its models on disk
        self.classes_ = np.unique(y)
        self._predictor = TabularPredictor(
            "target",
            problem_type=self._problem_type(),
            eval_metric="root_mean_squared_error" if self.is_regression else "log_loss",
            path=self._folder.name,
            verbosity=0,
        )
        extra_trees = {"extra_trees": True, "ag_args": {"name_suffix": "XT"}}
        models = {
            "GBM": [{}, extra_trees],
            "CAT": {},
            "XGB": {},
            "RF": {},
            "XT": {},
            "NN_TORCH": {},
        }
        self._predictor.fit(
            X.assign(target=y),
            time_limit=self.time_limit,
            num_cpus=1,
            num_bag_folds=5,
            num_stack_levels=0,
            hyperparameters=models,
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        )
        return self

    def _problem_type(self):
        if self.is_regression:
            return "regression"
        return "binary" if len(self.classes_) == 2 else "multiclass"

    def predict(self, X):
        return self._predictor.predict(X).to_numpy()

    def predict_proba(self, X):
        return self._predictor.predict_proba(X).reindex(columns=self.classes_).fillna(0).to_numpy()
