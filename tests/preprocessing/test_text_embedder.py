import io
import pickle
import shutil
import sys
from pathlib import Path
from urllib.request import Request, urlopen

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from tiny_encoder import FILLERS, TABLE, VOCABULARY, write_tiny_model

from sktransformer import OverparamTransformerClassifier
from sktransformer.preprocessing import TextEmbedder, _onnx_encoder, _text_embedder

FIXTURES = Path(__file__).parents[1] / "fixtures"
REAL_MODEL = "Xenova/all-MiniLM-L6-v2"
AWKWARD = ["", " \n", None, np.nan, "今天天气很好", "मुझे पसंद है", "🙂 é\x00\ud800", "good " * 9999]


def reviews(n=60):
    rng = np.random.default_rng(0)
    y = np.array(["bad", "good"] * (n // 2))
    return [" ".join([*rng.choice(FILLERS, rng.integers(2, 7)), label]) for label in y], y


def mean_tokens(sequences):
    return np.array([sequence.mean(axis=0) for sequence in sequences])


def pooled_classifier(embedder):
    pool = FunctionTransformer(mean_tokens)
    return make_pipeline(embedder, pool, StandardScaler(), LogisticRegression())


def assert_same(actual, expected, atol=1e-5):
    assert [row.shape for row in actual] == [row.shape for row in expected]
    assert_allclose(np.concatenate(actual), np.concatenate(expected), atol=atol)


@pytest.fixture
def tiny_model(tmp_path):
    pytest.importorskip("onnxruntime")
    pytest.importorskip("tokenizers")
    return write_tiny_model(tmp_path / "model")


@pytest.fixture(params=["no model", "tiny model"])
def model(request):
    return None if request.param == "no model" else request.getfixturevalue("tiny_model")


@pytest.fixture
def encoded(monkeypatch):
    """Start with an empty cache, and list every text that reaches the model."""
    seen, run = [], _onnx_encoder._run

    def spy(files, ids):
        seen.extend(map(tuple, ids))
        return run(files, ids)

    monkeypatch.setattr(_onnx_encoder, "_run", spy)
    _onnx_encoder._memory.cache_clear()
    yield seen
    _onnx_encoder._memory.cache_clear()


@pytest.mark.parametrize("labelled", [True, False])
def test_awkward_texts_give_finite_arrays_that_match_tokenize(model, labelled):
    X, y = reviews()
    X = X[: -len(AWKWARD)] + AWKWARD
    embedder = TextEmbedder(model)
    for sequences in embedder.fit_transform(X, y if labelled else None), embedder.transform(X):
        for sequence, tokens in zip(sequences, embedder.tokenize(X), strict=True):
            assert sequence.shape == (len(tokens), embedder.token_dim_)
            assert sequence.dtype == np.float32 and np.isfinite(sequence).all()
        assert len(sequences[-1]) == embedder.max_tokens_ == (40 if model else 256)
    assert_same([embedder.transform([text])[0] for text in X], sequences)
    assert embedder.transform([]) == []


@pytest.mark.parametrize(
    ("X", "y"),
    [(["a"], [0]), (["a", "a"], [0, 1]), (["a", ""], [0, 1]), (["a", "good", "bad"], [0, 1, 2])],
)
@pytest.mark.filterwarnings("error")
def test_tiny_training_sets(model, X, y):
    embedder = TextEmbedder(model)
    assert np.isfinite(np.concatenate(embedder.fit_transform(X, y) + embedder.transform(X))).all()


@pytest.mark.parametrize("library", ["numpy", "pandas", "polars"])
def test_containers(library):
    module = pytest.importorskip(library)
    X, y = reviews()
    expected = TextEmbedder().fit_transform(["", *X[1:]], y)
    X[0] = None
    if library == "numpy":
        containers = [np.array(X), np.array(X)[:, None], [[text] for text in X], iter(X)]
    else:
        containers = [module.Series(X), module.DataFrame({"text": X})]
        y = module.Series(y)
    if library == "pandas":
        containers += [module.Series(X, range(99, 39, -1), kind) for kind in ("string", "category")]
    for container in containers:
        assert_same(TextEmbedder().fit_transform(container, y), expected)


@pytest.mark.parametrize("dtype", ["string", "string_view"])
def test_a_one_column_arrow_table(dtype):
    arrow, (X, y) = pytest.importorskip("pyarrow"), reviews()
    table = arrow.table({"text": arrow.array([None, *X[1:]], getattr(arrow, dtype)())})
    expected = TextEmbedder().fit_transform(["", *X[1:]], y)
    for container in table, table.to_batches()[0], table["text"]:
        assert_same(TextEmbedder().fit_transform(container, y), expected)


def test_learns_in_cross_validation(model):
    classifier = pooled_classifier(TextEmbedder(model))
    assert cross_val_score(classifier, *reviews(200), cv=2).min() > 0.9


def test_in_front_of_the_classifier(model):
    X, y = reviews(200)
    classifier = OverparamTransformerClassifier(2, n_steps=100, engine="numpy", random_state=0)
    pipeline = make_pipeline(TextEmbedder(model), classifier).fit([None, *X[1:150]], y[:150])
    assert pipeline.score(X[150:], y[150:]) > 0.9
    assert np.isfinite(pipeline.predict_proba(AWKWARD)).all()


@pytest.mark.parametrize(
    ("parameters", "X", "y", "message"),
    [
        ({}, "a text", None, r"single string.*Pass \[X\]"),
        ({}, ["a", 3], None, r"Row 1 of X is 3.*str\(\)"),
        ({}, np.array([["a", "b"]]), None, "Select one column"),
        ({}, {"a": "b"}, None, "dict"),
        ({}, ["", None], None, "no words"),
        ({}, ["a", "b"], [0], "2 rows, but 1 in y"),
        ({}, ["a", "b"], [0.5, 1], "continuous.*use_labels=False"),
        ({}, ["a", "b"], ["x", None], "missing labels"),
        ({"n_components": 0.5}, ["a"], None, "got n_components=0.5"),
        ({"max_tokens": 0}, ["a"], None, "got max_tokens=0"),
        ({"use_labels": "no"}, ["a"], None, "got use_labels='no'"),
        ({"verbose": "yes"}, ["a"], None, "got verbose='yes'"),
        ({"model": 3}, ["a"], None, "got model=3"),
        ({"model": "./no/such/folder"}, ["a"], None, "neither a folder nor"),
        ({"model": FIXTURES}, ["a"], None, "has no ONNX file"),
    ],
)
def test_bad_input_is_named_and_leaves_no_fit(parameters, X, y, message):
    embedder = TextEmbedder().fit(["a"]).set_params(**parameters)
    with pytest.raises((TypeError, ValueError, FileNotFoundError), match=message):
        embedder.fit(X, y)
    with pytest.raises(NotFittedError):
        embedder.transform(["a"])


# No model


def test_words_in_several_scripts():
    texts = ["Don\N{RIGHT SINGLE QUOTATION MARK}t pay £5!", "मुझे पसंद", "天气ok", "cafe\u0301"]
    assert TextEmbedder().fit(texts).tokenize(texts) == [
        ["Don't", "pay", "£", "5", "!"], ["मुझे", "पसंद"], ["天", "气", "ok"], ["café"]
    ]  # fmt: skip


@pytest.mark.parametrize("n_classes", [2, 3])
def test_no_text_sees_its_own_label_or_that_of_a_copy(n_classes):
    X, _ = reviews()
    X[1] = X[0].upper()
    y = np.arange(len(X)) % n_classes
    changed = np.concatenate([[1, 1], y[2:]])
    before, after = (TextEmbedder().fit_transform(X, labels) for labels in (y, changed))
    assert_same(after[:2], before[:2], atol=0)
    assert not np.allclose(np.concatenate(after), np.concatenate(before))


def notes(first, n_people=40):
    """Twelve notes on each person, which name them. A person's label is a coin flip."""
    rng, people = np.random.default_rng(first), np.repeat(np.arange(n_people), 12)
    names = ["".join(rng.choice(list("abcdefghijklmnop"), 7)) for _ in range(n_people)]
    texts = [" ".join([names[person], *rng.choice(FILLERS, 4)]) for person in people]
    return texts, rng.permutation(n_people)[people] % 2, people


@pytest.mark.parametrize("form", ["column", "pipeline"])
def test_names_in_grouped_notes_do_not_flatter_the_held_out_loss(form):
    pd = pytest.importorskip("pandas")
    (X, y, groups), (new, y_new, _) = notes(0), notes(1)
    model = clf = OverparamTransformerClassifier(4, n_steps=60, engine="numpy", random_state=0)
    with config_context(enable_metadata_routing=True):
        if form == "column":
            X, new = pd.DataFrame({"note": X}), pd.DataFrame({"note": new})
        else:
            model = make_pipeline(*(s.set_fit_request(groups=True) for s in (TextEmbedder(), clf)))
        model.fit(X, y, groups=groups)
    assert clf.held_out_loss_ > 0.6
    assert log_loss(y_new, model.predict_proba(new)) < 0.8


@pytest.mark.parametrize("first", range(12))
def test_two_groups_inform_each_other_but_not_themselves(first):
    (X, y), groups = reviews(), first + np.arange(60) // 30
    before, after = (
        TextEmbedder().fit_transform(X, labels, groups) for labels in (y, [*y[1:31], *y[30:]])
    )
    assert_same(after[:30], before[:30], atol=0)
    assert not np.allclose(np.concatenate(after), np.concatenate(before))


def test_an_unseen_word_borrows_evidence_from_its_spelling():
    embedder = TextEmbedder().fit(*reviews())
    good, bad = embedder.transform(["goodness", "badness"])
    assert good[0, -1] > 0 > bad[0, -1]


def test_labels_can_be_ignored(model):
    X, _ = reviews()
    ignoring = TextEmbedder(model, use_labels=False).fit_transform(X, np.linspace(0, 1, len(X)))
    assert_same(ignoring, TextEmbedder(model).fit_transform(X))


def test_row_order_does_not_matter():
    X, y = reviews()
    backwards = TextEmbedder().fit_transform(X[::-1], y[::-1])
    assert_same(backwards[::-1], TextEmbedder().fit_transform(X, y))


def test_many_classes_give_a_bounded_width():
    X, y = [f"about topic{i % 100} number {i}" for i in range(300)], np.arange(300) % 100
    classifier = pooled_classifier(TextEmbedder()).fit(X, y)
    assert classifier[0].token_dim_ < 150
    assert classifier.score([f"topic{i} number 7 about" for i in range(100)], y[:100]) > 0.8


# A pretrained model


def test_full_width_keeps_the_models_geometry(tiny_model):
    embedder = TextEmbedder(tiny_model).fit(*reviews())
    (tokens,), (vectors,) = embedder.tokenize(["good films"]), embedder.transform(["good films"])
    assert tokens == ["[CLS]", "good", "film", "##s", "[SEP]"]
    raw = TABLE[[VOCABULARY.index(token) for token in tokens]]
    distances = [np.linalg.norm(rows - rows[0], axis=1) for rows in (vectors, raw)]
    assert_allclose(*distances, atol=2e-3)


def test_narrowing_keeps_a_direction_that_pca_would_lose(tiny_model, monkeypatch):
    monkeypatch.setattr(_text_embedder, "_PROJECTION_TEXTS", 300)  # fit on a sample
    X, y = reviews(400)
    with_labels, without = (
        pooled_classifier(TextEmbedder(tiny_model, n_components=2, use_labels=use)).fit(X, y)
        for use in (True, False)
    )
    assert with_labels.score(X, y) > without.score(X, y) + 0.15


def test_with_groups_the_projection_sees_no_label(tiny_model):
    X, y = reviews()
    embedder = TextEmbedder(tiny_model, n_components=2)
    assert_same(embedder.fit_transform(X, y, np.arange(60) // 6), embedder.fit_transform(X))


def search(embedder, n_jobs=None):
    grid = {"textembedder__n_components": [2, 4]}
    return GridSearchCV(pooled_classifier(embedder), grid, cv=2, n_jobs=n_jobs, error_score="raise")


def test_a_grid_search_encodes_each_text_once(tiny_model, encoded):
    X, y = reviews()
    search(TextEmbedder(tiny_model)).fit(X, y)
    assert len(encoded) == len(set(X))


def test_cache_dir_outlives_the_memory(tiny_model, encoded, tmp_path):
    X, y = reviews()
    embedder = TextEmbedder(tiny_model, cache_dir=tmp_path / "cache")
    assert_same(embedder.fit_transform(X, y), embedder.fit_transform(X, y), atol=0)
    assert len(encoded) == len(set(X)) and not _onnx_encoder._memory()


@pytest.mark.slow
def test_worker_processes_share_cache_dir(tiny_model, encoded, tmp_path):
    X, y = reviews()
    embedder = TextEmbedder(tiny_model, cache_dir=tmp_path / "cache")
    refitted = search(embedder, n_jobs=2).fit(X, y).best_estimator_[0]
    remembered = refitted.transform(X)
    assert encoded == []  # the workers left nothing for this process to encode
    assert_same(refitted.set_params(cache_dir=None).transform(X), remembered, atol=0)


def test_a_full_cache_stays_bounded_and_useful(tiny_model, encoded, monkeypatch):
    X, y = reviews()
    monkeypatch.setattr(_onnx_encoder, "MEMORY_BYTES", 10_000)
    embedder = TextEmbedder(tiny_model).fit(X, y)
    encoded.clear()
    embedder.transform(X)
    assert 0 < len(encoded) < 0.7 * len(X)
    assert _onnx_encoder._memory().currsize <= 10_000


def test_progress(tiny_model, encoded, capsys):
    TextEmbedder(tiny_model).fit(["a film"])
    assert capsys.readouterr().err == ""
    TextEmbedder(tiny_model, verbose=True).fit(["good", "bad", "a plot"])
    assert "3/3 texts" in capsys.readouterr().err


def test_a_model_may_move_but_not_change(tiny_model, tmp_path):
    X, y = reviews()
    embedder = TextEmbedder(tiny_model).fit(X, y)
    expected = embedder.transform(X)
    embedder.set_params(model=shutil.move(tiny_model, tmp_path / "moved"))
    assert_same(embedder.transform(X), expected)
    for other in None, write_tiny_model(tmp_path / "other", 2 * TABLE):
        with pytest.raises(ValueError, match="not the model that"):
            embedder.set_params(model=other).transform(X)


def test_unusable_settings_for_a_model(tiny_model, tmp_path):
    with pytest.raises(ValueError, match="max_tokens=2 leaves no room"):
        TextEmbedder(tiny_model, max_tokens=2).fit(["a"])
    with pytest.raises(OSError, match=r"cache_dir=.*cannot be used"):
        TextEmbedder(tiny_model, cache_dir=Path(tiny_model, "config.json")).fit(["a"])
    with pytest.raises(ValueError, match=r"logits.*exported for feature extraction"):
        TextEmbedder(write_tiny_model(tmp_path / "head", output=b"logits")).fit(["a"])
    with pytest.raises(ValueError, match="gave NaN"):
        TextEmbedder(write_tiny_model(tmp_path / "broken", TABLE * np.nan)).fit(["a"])


def test_only_a_model_needs_the_extra(monkeypatch):
    for module in "huggingface_hub", "onnxruntime", "tokenizers":
        monkeypatch.setitem(sys.modules, module, None)
    TextEmbedder().fit_transform(*reviews())
    with pytest.raises(ImportError, match=r'pip install "\.\[text\]"'):
        TextEmbedder(REAL_MODEL).fit(["a"])


@pytest.fixture
def real_model():
    pytest.importorskip("onnxruntime")
    pytest.importorskip("tokenizers")
    hub = pytest.importorskip("huggingface_hub")
    if not isinstance(hub.try_to_load_from_cache(REAL_MODEL, "onnx/model.onnx"), str):
        if pytest.importorskip("huggingface_hub.constants").HF_HUB_OFFLINE:
            pytest.skip(f"{REAL_MODEL} is not downloaded, and HF_HUB_OFFLINE is set")
        try:  # the Hub's own client would retry for a long time
            url = hub.hf_hub_url(REAL_MODEL, "config.json")
            urlopen(Request(url, method="HEAD"), timeout=5).close()
        except OSError as error:
            pytest.skip(f"{REAL_MODEL} is not downloaded, and cannot be reached: {error}")
    return REAL_MODEL


def test_the_real_model(real_model):
    X = ["The dog barks.", "A kitten sleeps.", "Cows eat grass.", "The horse runs."]
    X += ["Stocks fell today.", "The bank raised rates.", "Taxes are due.", "Profits doubled."]
    pool = FunctionTransformer(mean_tokens)
    classifier = make_pipeline(TextEmbedder(real_model), pool, LogisticRegression())
    classifier.fit(X, [0] * 4 + [1] * 4)
    assert_array_equal(
        classifier.predict(["My puppy licks a lamb", "Investors sold bonds"]), [0, 1]
    )

    embedder = TextEmbedder(real_model, max_tokens=9999).fit(X)
    sequences, tokens = embedder.transform(AWKWARD), embedder.tokenize(AWKWARD)
    assert [row.shape for row in sequences] == [(len(row), embedder.token_dim_) for row in tokens]
    assert tokens[0] == ["[CLS]", "[SEP]"] and len(tokens[-1]) == 512
    assert len(pickle.dumps(embedder)) < 300_000  # the model has 90 MB


# Saving


@pytest.mark.parametrize("library", ["pickle", "joblib", "skops"])
def test_saving(model, library):
    def round_trip(embedder):
        if library == "skops":
            skops = pytest.importorskip("skops.io")
            return skops.loads(skops.dumps(embedder), trusted=[TextEmbedder])
        module, file = {"pickle": pickle, "joblib": joblib}[library], io.BytesIO()
        module.dump(embedder, file)
        file.seek(0)
        return module.load(file)

    X, y = reviews()
    embedder = TextEmbedder(model and Path(model)).fit(X, y)
    assert round_trip(embedder).get_params() == embedder.get_params()
    assert_same(round_trip(embedder).transform(X), embedder.transform(X), atol=0)
    embedder.format_version_ += 1
    with pytest.raises(ValueError, match=r"saved in format.*Upgrade"):
        round_trip(embedder)


def test_a_saved_embedder_holds_no_texts(model):
    X, y = reviews()
    once, often = (TextEmbedder(model) for _ in range(2))
    once.fit_transform(X, y)
    often.fit_transform(X * 10, np.tile(y, 10))
    assert len(pickle.dumps(often)) == len(pickle.dumps(once))
    assert b"quite" not in pickle.dumps(once)


def test_format_1_still_opens(model):
    """The fixture holds (embedder, X, output) triples. Never regenerate it; add another."""
    saved = pickle.loads((FIXTURES / "text_embedder_1.pkl").read_bytes())
    embedder, X, expected = saved["tiny model" if model else "no model"]
    embedder.set_params(model=model)
    assert_allclose(np.concatenate(embedder.transform(X)), expected, atol=1e-5)
