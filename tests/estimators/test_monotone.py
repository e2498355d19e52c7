"""``monotonic_cst`` holds for every input, and costs nothing where it is true."""

import pickle

import numpy as np
import pytest
from helpers import assert_same_model, make_sequences, make_table, selecting, selecting_regressor
from numpy.testing import assert_allclose
from sklearn.metrics import mean_squared_error

from sktransformer import OverparamTransformerClassifier, OverparamTransformerRegressor
from sktransformer._families.monotone import head
from sktransformer.inspection import attention_maps, summary

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.filterwarnings("ignore:Column .* of X is", "ignore:Every row of X")

GRADES = list("edcba")
SIGNS = {"bill": 1, "day": -1, "grade": 1}
SWEEPS = {
    "bill": np.r_[-1e12, -1e3, np.linspace(-5, 30, 60), 1e3, 1e12],
    "day": pd.Timestamp("2023-06-01") + pd.to_timedelta(np.arange(0, 30_000, 317), "h"),
    "grade": GRADES,
}


def make_frame(n=300, seed=0):
    """Its score goes against every constraint somewhere, and "paid" nearly repeats "bill"."""
    rng = np.random.default_rng(seed)
    bill = rng.lognormal(size=n)
    days = rng.integers(400, size=n)
    grades = rng.integers(5, size=n)
    X = pd.DataFrame(
        {
            "bill": np.where(rng.random(n) < 0.05, np.nan, bill),
            "paid": bill * rng.choice([1, 0.9], n),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
            "grade": pd.Categorical.from_codes(grades, GRADES, ordered=True),
            "shop": rng.choice(["north", "south"], n),
        }
    )
    score = np.sin(3 * bill) - bill / 4 + days / 200 + (days % 7 > 4) + grades % 2
    return X, score * np.where(X["shop"] == "north", 1, -0.5)


def wild_rows():
    X = make_frame(12, seed=1)[0]
    X.loc[:3, "paid"] = [np.nan, 1e15, -1e9, 0]
    X.loc[2:5, "shop"] = [None, "unseen", None, "unseen"]
    X.loc[6, ["day", "grade"]] = None
    return X


def assert_monotone(answer):
    moves = []
    for name, values in SWEEPS.items():
        rows = wild_rows()
        swept = rows.loc[rows.index.repeat(len(values))].assign(**{name: np.tile(values, 12)})
        answers = answer(swept).reshape(12, len(values), -1)
        steps = SIGNS[name] * np.diff(answers, axis=1)
        assert (steps >= -1e-9 * np.abs(answers[:, 1:]) - 1e-12).all(), name
        moves.append(steps.max())
    assert max(moves) > 1e-4


def test_the_default_classifier():
    X, score = make_frame()
    model = OverparamTransformerClassifier(monotonic_cst=SIGNS, random_state=0).fit(X, score > 0.3)
    assert_monotone(pickle.loads(pickle.dumps(model)).decision_function)
    assert "only rises with: bill, grade\n  only falls with: day" in str(summary(model))
    assert attention_maps(model, X[:2])[0].sum() > 0


@pytest.mark.parametrize(
    "params",
    [
        {"n_networks": 6},
        {"loss": "poisson", "store_rows": True},
        {"loss": "gamma", "kinds": "transformers"},
        {"loss": "quantile", "quantile": [0.1, 0.9], "kinds": ["linear"]},
        {"loss": "absolute_error", "beta": 0.5, "standardize": False},
        {"time_feature": "day", "n_networks": 1},
    ],
    ids=str,
)
def test_every_loss_with_weights_groups_and_time(params):
    X, score = make_frame()
    model = selecting_regressor(monotonic_cst=SIGNS, **params)
    model.fit(X, np.exp(score / 2), 1 + np.arange(300) % 3 / 2, groups=np.arange(300) // 3)
    assert_monotone(model.predict)


def test_no_line_beyond_the_data_goes_the_wrong_way():
    X = make_frame()[0]
    y = -5 * X["bill"].fillna(1) + X["day"].dt.day_of_year / 10 + X["grade"].cat.codes
    for time_feature in None, "day":
        model = selecting_regressor(monotonic_cst=SIGNS, time_feature=time_feature).fit(X, y)
        assert_monotone(model.predict)


@pytest.mark.slow
def test_several_labels_beside_a_text():
    X, score = make_frame()
    model = selecting(monotonic_cst=SIGNS, n_networks=4)
    model.fit(
        X.assign(note=[f"it was day {i % 50} again" for i in X.index]), np.c_[score > 0, score < 1]
    )
    assert_monotone(lambda rows: model.decision_function(rows.assign(note="it was day 3")))


def test_the_graph():
    pytest.importorskip("ndonnx")
    from export.test_onnx import assert_same_answers

    X, score = make_frame()
    assert_same_answers(selecting(monotonic_cst=SIGNS).fit(X, score > 0.3), wild_rows())


@pytest.mark.slow
def test_true_constraints_cost_nothing():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(2400, 4))
    truth = 3 * X[:, 0] ** 3 * (1 + X[:, 2]) - 2 * (X[:, 1] > 0.5) + np.sin(6 * X[:, 3])
    y = truth + rng.normal(0, 0.5, 2400)
    errors = []
    for signs in [1, -1, 0, 0], None:
        model = OverparamTransformerRegressor(monotonic_cst=signs, random_state=0)
        errors.append(mean_squared_error(y[400:], model.fit(X[:400], y[:400]).predict(X[400:])))
    assert errors[0] < 1.03 * errors[1]


@pytest.mark.slow
def test_names_positions_and_zeros():
    X, score = make_frame(100)
    by_name = selecting_regressor(monotonic_cst=SIGNS).fit(X, score)
    for same in [1, 0, -1, 1, 0], {0: 1, 2: -1, "grade": 1.0, "shop": 0}, pd.Series(SIGNS):
        assert_same_model(selecting_regressor(monotonic_cst=same).fit(X, score), by_name)
    free = selecting_regressor().fit(X, score)
    assert_same_model(selecting_regressor(monotonic_cst=np.zeros(5)).fit(X, score), free)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"monotonic_cst": {"shop": 1}}, "'shop', which is read as categorical.*ordered=True"),
        ({"monotonic_cst": {"bil": 1}}, "'bil', which is not a column"),
        ({"monotonic_cst": [1, 0]}, "2 entries, but X has 5"),
        ({"monotonic_cst": {"bill": 2}}, "-1, 0 and 1"),
        ({"monotonic_cst": SIGNS, "preset": "paper"}, "practical preset"),
    ],
)
def test_a_bad_constraint_is_named(params, message):
    with pytest.raises(ValueError, match=message):
        selecting_regressor(**params).fit(*make_frame(60))


def test_what_cannot_be_constrained_is_named():
    model = selecting(monotonic_cst={0: 1})
    with pytest.raises(ValueError, match="at most two classes"):
        model.fit(*make_table(n_classes=3))
    with pytest.raises(ValueError, match="holds sequences"):
        model.fit(*make_sequences())
    with pytest.raises(ValueError, match="partial_fit cannot keep"):
        model.fit(*make_table()).set_params(monotonic_cst=None).partial_fit(*make_table())


def test_the_heads_backward_pass_agrees_with_finite_differences():
    rng = np.random.default_rng(0)
    ramps = rng.normal(size=(7, 5))
    d_out = rng.normal(size=(7, 2))
    flat, flat_step = rng.random((2, (5 + 2) * head.N_UNITS))
    encoded, encoded_step = rng.normal(size=(2, 7, 2 * head.N_UNITS + 2))

    def value(t):
        weights = head.Head.of(flat + t * flat_step, 5)
        return np.sum(d_out * head.forward(weights, ramps, encoded + t * encoded_step)[0])

    gradient = np.zeros_like(flat)
    tape = head.forward(head.Head.of(flat, 5), ramps, encoded)[1]
    d_encoded = head.backward(head.Head.of(flat, 5), head.Head.of(gradient, 5), ramps, tape, d_out)
    slope = gradient @ flat_step + np.sum(d_encoded * encoded_step)
    assert_allclose(slope, (value(1e-6) - value(-1e-6)) / 2e-6, rtol=1e-6)
