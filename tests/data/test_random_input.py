"""Any shape, dtype, NaN pattern and parameters give valid probabilities or a clear error."""

import re
import warnings

import numpy as np
from helpers import assert_valid_probabilities, small
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

repeatable = settings(derandomize=True, database=None, deadline=None, max_examples=40)
presets = st.sampled_from(["practical", "paper"])

PARAMETERS = st.fixed_dictionaries(
    {"preset": presets, "n_networks": st.integers(1, 5), "n_steps": st.integers(1, 4)},
    optional={
        "attention": st.just("softmax"),
        "beta": st.sampled_from([1e-3, 1, 1e6, np.sqrt]),
        "n_layers": st.integers(1, 3),
        "n_heads": st.integers(1, 3),
        "d_model": st.sampled_from([1, 6, 60]),
        "d_key": st.integers(1, 9),
        "d_ff": st.integers(1, 9),
        "d_readout": st.integers(1, 9),
        "init_scale": st.sampled_from([1e-3, 10]),
        "encoding": st.sampled_from(["fixed", "linear", "window", "bins"]),
        "readout": st.sampled_from(["flatten", "mean", "max"]),
        "layer_norm": st.booleans(),
        "standardize": st.just(False),
        "solver": st.sampled_from(["pgd", "adam"]),
        "learning_rate": st.sampled_from([1e-3, 1, 1e6]),
        "batch_size": st.sampled_from([1, 5]),
        "radius": st.sampled_from([0, 0.1, np.inf]),
        "early_stopping": st.booleans(),
        "class_weight": st.sampled_from(["balanced", {0: 0}, {1: 1e-9}]),
        "engine": st.just("numpy"),
    },
)


def excuses(model, X, arguments, extreme):
    """The errors that this problem and these parameters can justify. Nothing else may be raised."""
    p, weights = model.get_params(), arguments.get("sample_weight", np.ones(len(X)))
    if p["class_weight"] == {0: 0}:
        weights = weights * (arguments["y"] != 0)
    is_empty = all(np.isnan(row).all() for row, w in zip(X, weights, strict=True) if w)
    is_steep = p["learning_rate"] in (1, 1e6) or p["init_scale"] == 10
    is_wild = not p["standardize"] and (extreme or p["n_layers"] != "auto")
    reasons = {
        "batch_size=.* conflicts": p["batch_size"] != "auto",
        "d_model=.* (must be a multiple|is too small)": p["d_model"] != "auto",
        "Training diverged|The networks overflowed": is_steep or is_wild,
        "too large for float32": not p["standardize"] and extreme,
        "X is all padding": is_empty,
        "class_weight is zero for every class": p["class_weight"] == {0: 0},
    }
    return [pattern for pattern, applies in reasons.items() if applies]


@st.composite
def problems(draw):
    """Training rows, rows to predict, and the other arguments of ``fit``."""
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    n, length, d = draw(st.integers(2, 30)), draw(st.integers(1, 20)), draw(st.integers(1, 4))
    form = draw(st.sampled_from(["table", "3-D", "list"]))
    dtype = np.dtype(draw(st.sampled_from(["f8", "f4", "i8", "u1", "?"])))
    missing, is_ragged = draw(st.sampled_from([0, 0.1, 0.9])), draw(st.booleans())

    def rows(length):
        X = (rng.exponential(size=(n, length, d)) // rng.choice([0.1, 1])).astype(dtype)
        if dtype.kind == "f":
            X[rng.random(X.shape) < missing] = np.nan
        lengths = rng.integers(length + 1, size=n) if is_ragged else np.full(n, length)
        lengths[0] = length
        if form == "list":
            return [row[:size] for row, size in zip(X, lengths, strict=True)]
        if dtype.kind == "f":
            X[np.arange(length) >= lengths[:, None]] = np.nan
        return X.reshape(n, -1) if form == "table" else X

    y = np.r_[0, 1, rng.integers(draw(st.integers(1, 4)), size=n - 2)]
    X_new = rows(length if form == "table" else draw(st.integers(1, 40)))
    arguments = {"y": y}
    if draw(st.booleans()):
        arguments["sample_weight"] = np.r_[1, rng.choice([0, 1, 50, rng.choice([2, 1e-9])], n - 1)]
    if draw(st.booleans()):
        arguments |= {"X_val": X_new, "y_val": rng.permutation(y)}
    return rows(length), X_new, arguments


def fit_and_predict(model, X, X_new, arguments, extreme=False):
    """The probabilities, or None after a clear error. Any stray warning fails."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "Column .* of X is (wholly outside|blank throughout)")
        try:
            model.fit(X, **arguments)
            assert model.outer_weights_.min() >= 0 and model.outer_weights_.sum() <= 1 + 1e-9
            return assert_valid_probabilities(model, X_new)
        except ValueError as error:
            if not any(re.search(e, str(error)) for e in excuses(model, X, arguments, extreme)):
                raise
    return None


@repeatable
@given(problems(), presets)
def test_default_settings_cope_with_any_shape(problem, preset):
    X, X_new, arguments = problem
    model = small(preset, n_networks=4, n_steps=3)
    proba = fit_and_predict(model, X, X_new, arguments)
    if proba is not None and X_new[0].dtype != np.float32:
        assert_allclose(model.predict_proba(X_new[-1:]), proba[-1:], rtol=1e-7)


@settings(repeatable, max_examples=100)
@given(problems(), PARAMETERS)
def test_any_parameters(problem, params):
    fit_and_predict(small(**params), *problem)


@repeatable
@given(st.data(), presets, st.booleans(), st.sampled_from([16, 32, 64]))
def test_any_floats(data, preset, standardize, bits):
    shape = data.draw(arrays.array_shapes(min_dims=2, max_dims=3, min_side=2, max_side=13))
    floats = arrays.arrays(f"float{bits}", shape, elements={"allow_infinity": False})
    X, X_new = data.draw(floats), data.draw(floats)
    model = small(preset, n_networks=4, n_steps=2, standardize=standardize)
    fit_and_predict(model, X, X_new, {"y": np.arange(len(X)) % 2}, extreme=True)
