"""Labels of any type, rare classes, and labels that cannot be used."""

import warnings

import numpy as np
import pytest
from helpers import assert_valid_probabilities, both_presets, make_table, small
from numpy.testing import assert_array_equal
from sklearn.metrics import get_scorer, log_loss, roc_auc_score

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")
pytestmark = pytest.mark.filterwarnings("error")

# The two labels, and the container that holds them.
FORMS = {
    "strings": (["no", "yes"], np.array),
    "list": (["no", "yes"], list),
    "booleans": ([False, True], np.array),
    "signs": ([-1, 1], np.array),
    "floats": ([2.0, 5.0], np.array),
    "pandas": (["no", "yes"], lambda y: pd.Series(y, index=np.arange(len(y))[::-1])),
    "categorical": (["no", "yes"], lambda y: pd.Categorical(y, ["yes", "unused", "no"])),
    "nullable_integers": ([3, 7], lambda y: pd.Series(y, dtype="Int64")),
    "nullable_booleans": ([False, True], lambda y: pd.Series(y, dtype="boolean")),
    "polars": (["no", "yes"], lambda y: pl.Series(y, dtype=pl.Categorical)),
}


@both_presets
@pytest.mark.parametrize("option", ["early_stopping", "class_weight", "X_val"])
def test_the_type_of_label_does_not_matter(preset, option):
    (X, y), (X_val, y_val) = make_table(40), make_table(10, seed=1)

    def fit(names, container):
        model = small(preset, n_steps=8, early_stopping=True)
        if option != "early_stopping":
            model.set_params(class_weight={names[0]: 1, names[1]: 3})
        labels, labels_val = (container([names[i] for i in part]) for part in (y, y_val))
        validation = {"X_val": X_val, "y_val": labels_val} if option == "X_val" else {}
        return model.fit(X, labels, **validation)

    expected = fit([0, 1], np.array)
    for form, (names, container) in FORMS.items():
        model = fit(names, container)
        assert_array_equal(model.predict_proba(X), expected.predict_proba(X), err_msg=form)
        predicted = model.predict(X).tolist()
        assert predicted == [names[i] for i in expected.predict(X)], form
        assert type(predicted[0]) is type(names[0]), form


@both_presets
@pytest.mark.parametrize("early_stopping", [True, False])
@pytest.mark.parametrize("counts", [(30, 29, 1), (1, 29, 30), (2, 2), (1, 1), (1, 1, 1), (40, 1)])
def test_rare_classes(preset, early_stopping, counts):
    y = np.repeat(np.arange(len(counts)), counts)
    X = np.random.default_rng(0).normal(size=(len(y), 3)) + 6 * np.eye(3)[y]
    model = small(preset, early_stopping=early_stopping).fit(X, y)
    assert model.classes_.tolist() == list(range(len(counts)))
    assert_valid_probabilities(model, X)
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "y is None"),
        (["a"] * 4, "one class, 'a'"),
        ([0, 1, 0], "4 rows, but 3 in y"),
        ([0.5, 1.5, 0.1, 0.2], "continuous"),
        (2 * np.eye(4), "indicator matrix.*holds 2"),
        ([0, 1, np.nan, 1], "NaN"),
        ([0, 1, None, 1], "missing labels"),
        (["a", "b", None, "a"], "missing labels"),
        (["a", "b", np.nan, "a"], "missing labels"),
        (["a", 1, "a", 1], "mixes strings"),
        (pd.Series(["a", "b", None, "a"], dtype="category"), "missing labels"),
        (pd.Series([0, 1, None, 1], dtype="Int64"), "NaN|missing labels"),
        (pd.Series([True, False, None, True], dtype="boolean"), "missing labels"),
        (np.ma.masked_equal([0, 1, -1, 1], -1), "missing labels"),
    ],
)
def test_unusable_labels_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        small().fit(np.eye(4), y)


@pytest.mark.parametrize("n_labels", [2, 3])
@pytest.mark.parametrize(
    ("scoring", "metric"), [("neg_log_loss", log_loss), ("roc_auc", roc_auc_score)]
)
def test_scorers_see_every_label_as_they_do_a_forests(n_labels, scoring, metric):
    X, _ = make_table()
    labels = X[:, :n_labels] > 1
    model = small().fit(X, labels)
    with warnings.catch_warnings(action="ignore"):  # that rows do not sum to 1, as for a forest
        expected = metric(labels, model.predict_proba(X))
        score = get_scorer(scoring)(model, X, labels)
    assert abs(score) == pytest.approx(expected)
