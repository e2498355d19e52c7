import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sktransformer import OverparamTransformerClassifier
from sktransformer.inspection import attention_maps, token_importances

PRESETS = ["paper", "practical"]


def classifier(n_networks=2, **parameters):
    defaults = {"n_steps": 5, "engine": "numpy", "random_state": 0}
    return OverparamTransformerClassifier(n_networks, **defaults | parameters)


def padded_rows(n_rows=40, length=6, n_classes=2):
    """NaN-padded rows of every length from 0, their labels, and their lengths."""
    X = np.random.default_rng(0).normal(size=(n_rows, length, 2))
    lengths = np.arange(n_rows)[::-1] % (length + 1)
    X[np.arange(length) >= lengths[:, None]] = np.nan
    return X, np.arange(n_rows) % n_classes, lengths


def attention_by_hand(weights, x, attention):
    """The (layer, head, query, key) maps of the paper's network on one row."""
    n_layers, _, d_key, d_model = weights["query"].shape
    z = np.hstack([x, np.ones((len(x), 1)), np.eye(len(x), d_model - x.shape[1] - 1)])
    maps = []
    for n in range(n_layers):
        q, k, v = (z @ weights[name][n].swapaxes(1, 2) for name in ("query", "key", "value"))
        scores = q @ k.swapaxes(1, 2)
        if attention == "hardmax":
            maps.append(np.eye(len(x))[scores.argmax(axis=2)])
            y = z + np.hstack((maps[-1] * scores) @ v)
        else:
            maps.append(softmax(scores / np.sqrt(d_key), axis=2))
            y = z + np.hstack(maps[-1] @ v) @ weights["attention_output"][n].T
        hidden = np.maximum(y @ weights["ffn_hidden"][n].T + weights["ffn_hidden_bias"][n], 0)
        z = y + hidden @ weights["ffn_output"][n].T + weights["ffn_output_bias"][n]
    return np.array(maps)


@pytest.mark.parametrize("attention", ["hardmax", "softmax"])
def test_maps_follow_from_the_weights(attention):
    X, y, lengths = padded_rows()
    clf = classifier(preset="paper", attention=attention, n_layers=2, n_heads=3, standardize=False)
    maps = attention_maps(clf.fit(X, y), X)
    assert len(maps) == 2
    for k, found in enumerate(maps):
        expected = np.zeros((len(X), 2, 3, 6, 6))
        for r in np.flatnonzero(lengths):
            n = lengths[r]
            expected[r, ..., :n, :n] = attention_by_hand(
                clf.network_weights(k), X[r, :n], attention
            )
        assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize("attention", ["hardmax", "softmax"])
def test_maps_cover_each_networks_groups(attention):
    X, y, lengths = padded_rows(length=150, n_rows=160)
    clf = classifier(4, attention=attention).fit(X, y)
    assert any(a["group"] > 1 for a in clf.architectures_)
    X, lengths = X[::9], lengths[::9]
    for a, maps in zip(clf.architectures_, attention_maps(clf, X), strict=True):
        if a["attention"] == "none":
            assert not maps.size
            continue
        t = -(-150 // a["group"])
        assert maps.shape == (len(X), a["n_layers"], a["n_heads"], t, t)
        real = (np.arange(t) * a["group"] < lengths[:, None])[:, None, None]
        assert_allclose(maps.sum(axis=4), np.broadcast_to(real, maps.shape[:4]), rtol=1e-5)
        assert not (maps.sum(axis=3) * ~real).any()


@pytest.mark.parametrize("attention", ["hardmax", "softmax"])
def test_empty_rows_and_rows_longer_than_in_training(attention):
    X, y, _ = padded_rows()
    clf = classifier(preset="paper", attention=attention).fit(X, y)
    empty, long = np.zeros((0, 2)), np.random.default_rng(0).normal(size=(9, 2))
    assert attention_maps(clf, [empty])[0].shape[3:] == (0, 0)
    assert token_importances(clf, [empty]).shape == (1, 0)
    assert not attention_maps(clf, np.full((1, 6, 2), np.nan))[0].any()
    assert_allclose(attention_maps(clf, [empty, long])[0][1].sum(axis=3), 1, rtol=1e-5)
    assert_array_equal(token_importances(clf, [empty, long]) != 0, [[False] * 9, [True] * 9])


def test_results_do_not_depend_on_chunks(monkeypatch):
    X, y, _ = padded_rows()
    clf, X = classifier(attention="softmax").fit(X, y), X[:14]
    maps, importances = attention_maps(clf, X), token_importances(clf, X)
    monkeypatch.setattr("sktransformer._data.reading.CHUNK_VALUES", 100)
    monkeypatch.setattr("sktransformer._model.views.CHUNK_FLOATS", 5000)
    monkeypatch.setattr("sktransformer.inspection._masking.CHUNK_VALUES", 100)
    for found, expected in zip(attention_maps(clf, X), maps, strict=True):
        assert_allclose(found, expected, rtol=1e-5)
    assert_allclose(token_importances(clf, X), importances, atol=1e-10)


def test_maps_too_large_for_memory_are_refused():
    X, y, _ = padded_rows()
    clf = classifier(preset="paper").fit(X, y)
    with pytest.raises(ValueError, match=r"GiB. Pass at most \d+ rows"):
        attention_maps(clf, np.broadcast_to(X[:1], (10**7, 6, 2)))
    with pytest.raises(ValueError, match="Shorten"):
        attention_maps(clf, [np.zeros((10**5, 2))])


@pytest.mark.parametrize("preset", PRESETS)
def test_the_deciding_token_is_the_most_important(preset):
    # One token, anywhere in the row, is marked in channel 0. Its channel 1 is the label.
    rng = np.random.default_rng(0)
    X = np.stack([np.zeros((500, 5)), rng.choice([-1.0, 1.0], (500, 5))], axis=2)
    X += rng.normal(0, 0.1, X.shape)
    deciding = rng.integers(5, size=500)
    X[np.arange(500), deciding, 0] += 1
    y = X[np.arange(500), deciding, 1] > 0
    clf = classifier(3, preset=preset, n_steps=100 if preset == "paper" else 300)
    clf.fit(X[:400], y[:400])
    assert clf.score(X[400:], y[400:]) > 0.95
    assert np.mean(token_importances(clf, X[400:]).argmax(axis=1) == deciding[400:]) > 0.9


def fall_in_log_odds(clf, X, changed):
    before, after = clf.predict_log_proba(X), clf.predict_log_proba(changed)
    chosen = np.eye(len(clf.classes_), dtype=bool)[before.argmax(axis=1)]
    odds = [p[chosen] - logsumexp(np.where(chosen, -np.inf, p), axis=1) for p in (before, after)]
    return odds[0] - odds[1]


def importance_by_hand(clf, X, tokens, neutral=0.0, pieces=([0, 1], [0], [1])):
    """The summed importance of these tokens, from predictions alone."""
    total = 0
    for piece in pieces:
        changed = X.copy()
        for channel in piece:
            changed[:, tokens, channel] = np.broadcast_to(neutral, X.shape[2])[channel]
        total += fall_in_log_odds(clf, X, np.where(np.isnan(X), X, changed))
    return total / ((len(pieces) + 1) / 2)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_importance_is_the_fall_in_log_odds_and_zero_on_padding(n_classes):
    X, y, lengths = padded_rows(n_classes=n_classes)
    clf = classifier(preset="paper", standardize=False, beta=1e3).fit(X, y)
    importances = token_importances(clf, X)
    assert_array_equal(importances != 0, np.arange(6) < lengths[:, None])
    assert importances.min() < 0 < importances.max()
    for j in range(6):
        assert_allclose(importances[:, j], importance_by_hand(clf, X, j), atol=1e-9)
    ragged = [row[:n] for row, n in zip(X, lengths, strict=True)]
    assert_allclose(token_importances(clf, ragged), importances, atol=1e-9)


def test_truncation_does_not_hide_the_deciding_token():
    X = np.random.default_rng(0).normal(size=(100, 3))
    clf = classifier(preset="paper", n_steps=30).fit(X, X[:, 1] > 0)
    clf.beta_ = 1e-9
    rows = X[np.abs(X[:, 1]) > 1]
    assert np.mean(token_importances(clf, rows).argmax(axis=1) == 1) > 0.9
    assert token_importances(clf, rows)[:, 1].min() > 0.01


def test_a_block_shares_its_importance():
    X, y = np.random.default_rng(0).normal(size=(30, 7, 3)), np.arange(30) % 2
    clf = classifier(preset="paper", standardize=False, beta=1e3).fit(X, y)
    importances = token_importances(clf, X, max_blocks=3)
    pieces = [[0, 1, 2], [0, 2], [1], [0, 1], [2]]
    for first, stop in [(0, 2), (2, 4), (4, 7)]:
        share = importance_by_hand(clf, X, slice(first, stop), pieces=pieces) / (stop - first)
        assert_allclose(importances[:, first:stop].T, [share] * (stop - first), atol=1e-9)


@pytest.mark.parametrize("ragged", [False, True])
def test_background_supplies_the_neutral_token(ragged):
    X = np.random.default_rng(0).uniform(size=(30, 4, 2)) + np.arange(4)[:, None]
    # The mean is taken after scaling, which here differs from one position to the next.
    clf = classifier(preset="paper", standardize=not ragged, beta=1e3).fit(X, np.arange(30) % 2)
    background = [X[0], X[1, :2]] if ragged else X
    neutral = np.concatenate(background).mean(axis=0) if ragged else X[:, 1].mean(axis=0)
    importances = token_importances(clf, X, background=background)
    assert_allclose(importances[:, 1], importance_by_hand(clf, X, 1, neutral), atol=1e-9)


def test_a_categorical_column_is_one_token():
    rng = np.random.default_rng(0)
    columns = {name: pd.Categorical(rng.choice(list("xyz"), 200)) for name in ("idle", "deciding")}
    X = pd.DataFrame({"first": rng.normal(size=200), **columns, "last": rng.normal(size=200)})
    clf = classifier(n_steps=150, beta=1e3).fit(X, X["deciding"] == "z")
    importances = token_importances(clf, X)
    assert importances.shape == (200, 4)
    assert np.abs(importances).mean(axis=0).argmax() == 2
    changed = X.assign(deciding=X["deciding"][0])
    expected = fall_in_log_odds(clf, X, changed)
    assert_allclose(token_importances(clf, X, background=X[:1])[:, 2], expected, atol=1e-7)


def test_being_missing_can_be_the_evidence():
    X, y = np.random.default_rng(0).normal(size=(200, 3)), np.arange(200) % 2
    X[y == 1, 1] = np.nan
    before = X.copy()
    clf = classifier(n_steps=150).fit(X, y)
    assert np.mean(token_importances(clf, X[y == 1]).argmax(axis=1) == 1) > 0.9
    assert_array_equal(X, before)


def test_a_pipeline_transforms_the_rows_first():
    X, y = np.random.default_rng(0).normal(5, 3, (30, 4)), np.arange(30) % 2
    inner = make_pipeline("passthrough", classifier(preset="paper"))
    pipeline = make_pipeline(StandardScaler(), inner).fit(X, y)
    clf, scaled = inner[-1], pipeline[0].transform(X)
    assert_array_equal(attention_maps(pipeline, X), attention_maps(clf, scaled))
    assert_array_equal(
        token_importances(pipeline, X, background=X[:5]),
        token_importances(clf, scaled, background=scaled[:5]),
    )


@pytest.mark.parametrize("function", [attention_maps, token_importances])
def test_bad_models_and_rows(function):
    X, y, _ = padded_rows()
    with pytest.raises(NotFittedError):
        function(classifier(), X)
    with pytest.raises(TypeError, match="got LogisticRegression"):
        function(LogisticRegression(), X)
    with pytest.raises(ValueError, match="axes"):
        function(classifier(preset="paper").fit(X, y), X.transpose(0, 2, 1))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_blocks", 0),
        ("max_blocks", 2.5),
        ("background", np.zeros((3, 6, 5))),
        ("background", np.full((3, 6, 2), np.nan)),
    ],
)
def test_bad_options_are_named(name, value):
    X, y, _ = padded_rows()
    with pytest.raises(ValueError, match=name):
        token_importances(classifier(preset="paper").fit(X, y), X, **{name: value})
