"""A pretrained model behaves as its files say, in a folder or from a stand-in for the Hub."""

import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tiny_encoder import TABLE, write_tiny_model

from sktransformer.preprocessing import TextEmbedder, _onnx_encoder, _vector_cache

pytest.importorskip("onnxruntime")
pytest.importorskip("tokenizers")
huggingface_hub = pytest.importorskip("huggingface_hub")
pytestmark = pytest.mark.filterwarnings("error")

TEXTS, NAME = ["good film", "bad plot", "a cast"], "someone/tiny"


class Hub:
    """Serves a folder as the client does: each file is a link to a blob in a folder of its own."""

    def __init__(self, source, cache):
        self.source, self.home, self.failing = source, cache / "models--someone--tiny", set()

    def download(self, model, revision, allow_patterns):
        folder = self.home / "snapshots" / ("a" * 40)
        folder.mkdir(parents=True, exist_ok=True)
        for name in allow_patterns:
            if name in self.failing:
                raise RuntimeError("The HTTP client's own error")
            if (self.source / name).is_file() and not (folder / name).exists():
                (blobs := self.home / "blobs" / f"of {name}").mkdir(parents=True)
                (folder / name).symlink_to(shutil.copy(self.source / name, blobs / "blob"))
        return str(folder)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    write_tiny_model(tmp_path / "source", weights="weights.bin")
    hub = Hub(tmp_path / "source", tmp_path / "cache")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", hub.download)
    _onnx_encoder._load_session.cache_clear()
    _vector_cache._memory().clear()
    return hub


@pytest.mark.parametrize("name", ["tokenizer.json", "config.json", "model.onnx", "weights.bin"])
def test_a_failed_download_is_an_error_and_the_next_try_completes_it(hub, name):
    hub.failing = {name}
    with pytest.raises(OSError, match=r"could not be downloaded.*own error.*model=None"):
        TextEmbedder(NAME).fit(TEXTS)
    hub.failing = set()
    assert TextEmbedder(NAME).fit(TEXTS).max_tokens_ == 40


def test_a_fitted_embedder_needs_no_connection(hub):
    embedder = TextEmbedder(NAME).fit(TEXTS)
    expected = embedder.transform(TEXTS)
    hub.failing = {"tokenizer.json"}
    assert_array_equal(embedder.transform(TEXTS), expected)


def test_the_fingerprint_covers_the_files_that_the_graph_reads_and_no_others(tmp_path):
    embedder = TextEmbedder(write_tiny_model(tmp_path, weights="weights.bin")).fit(TEXTS)
    (tmp_path / "model.onnx.bak").write_text("stray")
    embedder.transform(TEXTS)
    (tmp_path / "weights.bin").write_bytes((2 * TABLE).tobytes())
    with pytest.raises(ValueError, match="not the model that"):
        embedder.transform(TEXTS)
    (tmp_path / "weights.bin").unlink()
    with pytest.raises(FileNotFoundError, match=r"has no weights\.bin"):
        embedder.transform(TEXTS)


@pytest.mark.parametrize(
    ("name", "settings", "n_tokens"),
    [
        ("sentence_bert_config.json", {"max_seq_length": 7}, 7),
        ("tokenizer_config.json", {"model_max_length": 10**30}, 40),
        ("config.json", {"max_position_embeddings": 34, "model_type": "mpnet"}, 32),
    ],
)
def test_lengths(tmp_path, name, settings, n_tokens):
    folder = write_tiny_model(tmp_path)
    (tmp_path / name).write_text(json.dumps(settings))
    assert len(TextEmbedder(folder).fit_transform(["good " * 99, "bad"])[0]) == n_tokens


def test_prefix_and_case(tmp_path):
    folder = write_tiny_model(tmp_path)
    expected = TextEmbedder(folder).fit_transform([f"the {text}" for text in TEXTS])
    assert_array_equal(TextEmbedder(folder, prefix="the ").fit_transform(TEXTS), expected)
    prompts = {"prompts": {"query": "the "}, "default_prompt_name": "query"}
    (tmp_path / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    (tmp_path / "sentence_bert_config.json").write_text(json.dumps({"do_lower_case": True}))
    embedder = TextEmbedder(folder)
    assert_array_equal(embedder.fit_transform([text.upper() for text in TEXTS]), expected)
    assert embedder.tokenize(["A"]) == [["[CLS]", "the", "a", "[SEP]"]]


@pytest.mark.parametrize(("node", "sizes"), [(b"", [3]), (b"DynamicQuantizeLinear", [1, 1, 1])])
def test_a_quantised_model_sees_one_text_at_a_time(tmp_path, monkeypatch, node, sizes):
    seen = []

    def run(files, ids):
        seen.append(len(ids))
        return TABLE[ids].astype(np.float16)

    monkeypatch.setattr(_onnx_encoder, "_run", run)
    TextEmbedder(write_tiny_model(tmp_path, node=node), cache_dir=tmp_path).fit(TEXTS)
    assert seen == sizes
