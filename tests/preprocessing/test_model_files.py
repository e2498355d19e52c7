"""A pretrained model behaves as its files say, in a folder or from a stand-in for the Hub."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tiny_encoder import TABLE, write_tiny_model

from sktransformer.preprocessing import TextEmbedder, _onnx_encoder

pytest.importorskip("onnxruntime")
pytest.importorskip("tokenizers")
huggingface_hub = pytest.importorskip("huggingface_hub")
errors = pytest.importorskip("huggingface_hub.errors")
pytestmark = pytest.mark.filterwarnings("error")

TEXTS, NAME = ["good film", "bad plot", "a cast"], "someone/tiny"


class Hub:
    """Serves a folder into the client's cache. A file in ``failing`` raises instead.

    As with the real client, each file is a link to a blob in another folder.
    """

    def __init__(self, source, cache):
        self.source, self.home = source, cache / "models--someone--tiny"
        self.commit, self.failing = "a" * 40, set()

    def download(self, model, name, revision=None):
        if revision and (known := self.home / "snapshots" / revision / name).exists():
            return known
        if name in self.failing or "*" in self.failing:
            raise RuntimeError("The HTTP client's own error")
        (self.home / "refs").mkdir(parents=True, exist_ok=True)
        if revision is None:
            (self.home / "refs" / "main").write_text(self.commit)
        exists = (self.source / name).is_file()
        path = self.home / ("snapshots" if exists else ".no_exist") / self.commit / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not exists:
            path.touch()
            raise type("Absent", (errors.EntryNotFoundError,), {"__init__": lambda _: None})()
        if not path.exists():
            (blobs := self.home / "blobs" / self.commit / name).mkdir(parents=True)
            path.symlink_to(shutil.copy(self.source / name, blobs / "blob"))
        return path


@pytest.fixture
def hub(tmp_path, monkeypatch):
    write_tiny_model(tmp_path / "source", weights="weights.bin")
    hub = Hub(tmp_path / "source", tmp_path / "cache")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", hub.download)
    monkeypatch.setattr("sktransformer.preprocessing._model_files._absent", set())
    _onnx_encoder._load_session.cache_clear()
    _onnx_encoder._memory().clear()
    return hub


@pytest.mark.parametrize("name", ["tokenizer.json", "config.json", "model.onnx", "weights.bin"])
def test_a_failed_download_is_an_error_and_the_next_try_completes_it(hub, name):
    hub.failing = {name}
    with pytest.raises(OSError, match=r"could not be downloaded.*own error.*model=None"):
        TextEmbedder(NAME).fit(TEXTS)
    hub.failing = set()
    assert TextEmbedder(NAME).fit(TEXTS).max_tokens_ == 40


def test_a_mirror_that_answers_with_a_bare_404(hub, monkeypatch):
    def download(model, name, revision=None):
        if (hub.source / name).is_file():
            return hub.download(model, name, revision)
        cause = OSError("Not Found")
        cause.response = SimpleNamespace(status_code=404)
        raise errors.LocalEntryNotFoundError("Check your connection.") from cause

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    assert TextEmbedder(NAME).fit(TEXTS).max_tokens_ == 40
    hub.failing = {"*"}
    TextEmbedder(NAME).fit(TEXTS)  # it does not ask again


def test_weights_that_are_linked_from_another_folder_are_read(hub):
    expected = TextEmbedder(hub.source).fit_transform(TEXTS)
    _onnx_encoder._memory().clear()
    assert_array_equal(TextEmbedder(NAME).fit_transform(TEXTS), expected)
    assert (hub.home / "snapshots" / hub.commit / "weights.bin").is_symlink()


def test_a_cached_model_works_offline_after_main_has_moved(hub):
    expected = TextEmbedder(NAME).fit_transform(TEXTS)
    hub.commit = "b" * 40
    hub.download(NAME, "config.json")
    hub.failing = {"*"}
    assert_array_equal(TextEmbedder(NAME).fit_transform(TEXTS), expected)


def test_settings_that_another_program_left_out_are_fetched(hub):
    for name in ("tokenizer.json", "model.onnx", "weights.bin"):
        hub.download(NAME, name)
    hub.failing = {"*"}
    with pytest.warns(UserWarning, match="settings could not be downloaded"):
        embedder = TextEmbedder(NAME, max_tokens=9999).fit(TEXTS)
    assert embedder.max_tokens_ == 512 and len(embedder.transform(TEXTS)) == 3
    hub.failing = set()
    assert embedder.fit(TEXTS).max_tokens_ == 40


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
