"""Raw sentences to one vector per token."""

import math
import os
from collections.abc import Iterator
from contextlib import closing
from typing import Any, ClassVar, Self

import numpy as np
from numpy import ndarray as Array

from .._checks import AUTO, COUNT, FLAG, NONE, Rule, check, integers
from .._data.targets import read_labels
from .._data.weights import read_groups
from ._base import FORMAT_VERSION, SequenceTransformer
from ._corpus import Corpus, read_corpus, split_words
from ._label_evidence import EvidenceLearner, Units
from ._model_files import find_model
from ._model_folder import ModelFiles, fingerprint, read_settings
from ._onnx_encoder import encode, load_tokenizer, open_cache
from ._projection import fit_projection
from ._rows import read_texts
from ._words import N_FLAGS, fit_word_vectors, token_vectors

_PATH = Rule("a name, a path", lambda value: isinstance(value, str | os.PathLike) and value != "")
_STRING = Rule("a string", lambda value: isinstance(value, str))
_PROJECTION_TEXTS = 10_000  # enough to fix the projection, and few enough to stay in the cache
_AUTO_WORD_WIDTH = 32  # the training texts alone say too little about a word to fill more
_AUTO_MODEL_WIDTH = 128  # a fraction of a model's own, since the networks' work grows with it


class TextEmbedder(SequenceTransformer):
    """Turn each text into a sequence of token vectors.

    With no model, the vectors are learned from the training texts: they hold how a word is used,
    how it is written and, given `y`, what it says about the class. With a model, they are a
    pretrained encoder's, projected onto fewer channels.

    Parameters
    ----------
    model : str, path or None, default=None
        A Hugging Face name, such as ``"Xenova/all-MiniLM-L6-v2"``, or a folder. It must hold
        ``tokenizer.json`` and ``onnx/model.onnx`` or ``model.onnx``, and needs the ``text`` extra.
    n_components : int or "auto", default="auto"
        With a model, the width of the output, up to the model's own; "auto" is 128. With none, the
        width of the word vectors, to which other channels are added; "auto" is 32.
    max_tokens : int, default=256
        Only this many tokens of a text are read, or fewer if the model takes fewer.
    prefix : str or None, default=None
        With a model, this goes before each text, as ``"query: "`` must for the e5 models. None
        takes the default prompt that the model's files name, if any.
    use_labels : bool, default=True
        Learn from the class labels `y` when they are given.
    cache_dir : str, path or None, default=None
        A folder in which the model's vectors are remembered, across processes and runs. With None,
        each process remembers up to 512 MiB of them in memory.
    verbose : bool or "auto", default="auto"
        Report the model's progress on standard error; "auto" starts to after ten seconds.

    Attributes
    ----------
    token_dim_ : int
        The width d of the output.
    max_tokens_ : int
        The most tokens that a text can have.
    format_version_ : int
        The version of the saved format.

    Examples
    --------
    >>> from sktransformer.preprocessing import TextEmbedder
    >>> embedder = TextEmbedder()
    >>> sequences = embedder.fit_transform(["A fine film.", "Dull!", None], [1, 0, 0])
    >>> [len(sequence) for sequence in sequences]
    [4, 2, 0]
    >>> embedder.tokenize(["A fine film."])
    [['A', 'fine', 'film', '.']]
    """

    __metadata_request__fit: ClassVar = {"groups": False}  # else groups for a splitter would raise
    prefix: str | None = None  # for format 1, which saved none

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        n_components: int | str = "auto",
        max_tokens: int = 256,
        prefix: str | None = None,
        use_labels: bool = True,
        cache_dir: str | os.PathLike[str] | None = None,
        verbose: bool | str = "auto",
    ) -> None:
        self.model = model
        self.n_components = n_components
        self.max_tokens = max_tokens
        self.prefix = prefix
        self.use_labels = use_labels
        self.cache_dir = cache_dir
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Learn the word vectors, or the projection of the model's vectors.

        Parameters
        ----------
        X : list, array, Series or one-column frame of n_samples strings
            The training texts. None and NaN count as empty.
        y : array-like of shape (n_samples,), default=None
            Class labels.
        groups : array-like of shape (n_samples,), default=None
            In :meth:`fit_transform`, no label reaches the vectors of another text of its group.

        Returns
        -------
        self : TextEmbedder
            The fitted embedder.
        """
        self._fit(X, y, is_split=groups is not None)
        return self

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None) -> list[Array]:
        """Fit, and embed the training texts, as a pipeline does.

        With no model this differs from ``fit(X, y).transform(X)``, as in ``TargetEncoder``: it
        keeps each text's own label out of that text's vectors.

        Parameters
        ----------
        X, y, groups : array-like
            As in :meth:`fit`.

        Returns
        -------
        sequences : list of ndarray of shape (l_i, token_dim_)
            One float32 array per text, unpadded.
        """
        return self._cross_fit(X, y, groups=groups)

    def _cross_fit(self, X: Any, y: Any, splits: Any = None, groups: Any = None) -> list[Array]:
        """For a table's column, the estimator's ``splits`` say which rows may inform which."""
        texts, learner = self._fit(X, y, is_split=splits is not None or groups is not None)
        if learner is None:
            return self.transform(texts)
        if splits is None:
            group_hashes = None if groups is None else read_groups(groups, np.ones(len(texts)))
            splits = learner.default_splits(group_hashes)
        return self._embed_words(learner.corpus, learner.cross_fit(splits))

    def _fit(self, X: Any, y: Any, is_split: bool) -> tuple[list[str], EvidenceLearner | None]:
        """Return the texts and, if there is evidence to cross-fit, its learner."""
        self._forget_fit()
        self._check_parameters()
        texts = read_texts(X)
        if not any(text.strip() for text in texts):
            raise ValueError("X holds no words. Fit on at least one text that is not empty.")
        labels = self._class_numbers(y, len(texts))
        learner = None
        if self.model is None:
            learner = self._fit_words(texts, labels)
        else:  # one projection serves all rows, so it would carry labels across any split
            self._fit_pretrained(find_model(self.model), texts, None if is_split else labels)
        self.format_version_ = FORMAT_VERSION
        return texts, learner

    def _transform(self, X: Any) -> list[Array]:
        texts = read_texts(X)
        files = self._fitted_model()
        if files is not None:
            return self._embed_pretrained(files, texts)
        corpus = read_corpus(texts, self.max_tokens_)
        scores = self._state_.get("evidence")
        evidence = Units(corpus).evidence(scores) if scores else None
        return self._embed_words(corpus, evidence)

    def _tokenize(self, X: Any) -> list[list[str]]:
        files = self._fitted_model()
        if files is None:
            return [split_words(text, self.max_tokens_) for text in read_texts(X)]
        tokenizer = load_tokenizer(files, self.max_tokens_)
        texts = self._as_model_input(read_texts(X))
        return [list(map(tokenizer.id_to_token, tokenizer.encode(text).ids)) for text in texts]

    def _check_parameters(self) -> None:
        check("model", self.model, _PATH, NONE)
        check("cache_dir", self.cache_dir, _PATH, NONE)
        check("n_components", self.n_components, AUTO, COUNT)
        check("max_tokens", self.max_tokens, COUNT)
        check("prefix", self.prefix, NONE, _STRING)
        check("use_labels", self.use_labels, FLAG)
        check("verbose", self.verbose, AUTO, FLAG, integers(-math.inf))

    def _class_numbers(self, y: Any, n_rows: int) -> Array | None:
        """The classes as 0, 1, ..., or None if there is nothing to learn from them."""
        if y is None or not self.use_labels:
            return None
        may_hold_bytes = getattr(y, "dtype", None) is not None and np.asarray(y).dtype.kind in "OS"
        if may_hold_bytes:
            y = [label.decode("latin-1") if isinstance(label, bytes) else label for label in y]
        try:
            classes, numbers = np.unique(read_labels(y, n_rows), return_inverse=True)
        except ValueError as error:
            raise ValueError(f"{error} Pass class labels, or set use_labels=False.") from error
        return numbers if len(classes) > 1 else None

    def _width(self, if_auto: int) -> int:
        return if_auto if self.n_components == "auto" else int(self.n_components)

    # Without a model. The fitted state has "words", and "evidence" if labels were used.

    def _fit_words(self, texts: list[str], labels: Array | None) -> EvidenceLearner | None:
        width = self._width(_AUTO_WORD_WIDTH)
        self.max_tokens_ = int(self.max_tokens)
        corpus = read_corpus(texts, self.max_tokens_)
        self._state_: dict[str, Any] = {"words": fit_word_vectors(corpus, width)}
        self.token_dim_ = width + N_FLAGS
        if labels is None:
            return None
        learner = EvidenceLearner(corpus, labels)
        self._state_["evidence"] = learner.fit()
        self.token_dim_ += learner.n_channels
        return learner

    def _embed_words(self, corpus: Corpus, evidence: Array | None) -> list[Array]:
        tokens = token_vectors(self._state_["words"], corpus)
        if evidence is not None:
            tokens = np.hstack([tokens, evidence])
        return corpus.split(tokens)

    # With a pretrained model. The fitted state has "model" and "projection".

    def _fit_pretrained(self, files: ModelFiles, texts: list[str], labels: Array | None) -> None:
        settings = read_settings(files.tokenizer.parent)
        self.max_tokens_ = int(min(self.max_tokens, settings.max_tokens))
        self._state_ = {
            "model": {
                "fingerprint": files.fingerprint,
                "revision": files.revision,
                "prefix": settings.prefix if self.prefix is None else self.prefix,
                "lower": settings.lower_case,
            }
        }
        if len(texts) > _PROJECTION_TEXTS:
            sample = np.random.default_rng(0).permutation(len(texts))[:_PROJECTION_TEXTS]
            texts = [texts[i] for i in sample]
            if labels is not None:
                labels = labels[sample]
        width = self._width(_AUTO_MODEL_WIDTH)
        projection = fit_projection(self._encode(files, texts), labels, width)
        self._state_["projection"] = projection
        self.token_dim_ = projection["components"].shape[1]

    def _embed_pretrained(self, files: ModelFiles, texts: list[str]) -> list[Array]:
        mean = self._state_["projection"]["mean"]
        components = self._state_["projection"]["components"]
        sequences = [np.zeros((0, self.token_dim_), np.float32)] * len(texts)
        for positions, vectors in self._encode(files, texts):
            for position in positions:  # copies of a text do not share an array
                sequences[position] = (vectors.astype(np.float32) - mean) @ components
        return sequences

    def _encode(self, files: ModelFiles, texts: list[str]) -> Iterator[tuple[list[int], Array]]:
        texts = self._as_model_input(texts)
        with closing(open_cache(self.cache_dir)) as cache:
            yield from encode(files, texts, self.max_tokens_, cache, self.verbose)

    def _as_model_input(self, texts: list[str]) -> list[str]:
        """With the prefix and the case that the fitted model reads. Format 1 saved neither."""
        fitted = self._state_["model"]
        texts = [fitted.get("prefix", "") + text for text in texts]
        if fitted.get("lower"):
            texts = [text.lower() for text in texts]
        return texts

    def _fitted_model(self) -> ModelFiles | None:
        """Find `model` again: it may have moved since `fit`, but must not have changed."""
        fitted = self._state_.get("model")
        if fitted is None and self.model is None:
            return None
        if fitted and self.model:
            files = find_model(self.model, fitted["revision"])
            if self._has_fingerprint(files, fitted["fingerprint"]):
                return files
        raise ValueError(f"model={self.model!r} is not the model that fit saw. Set it, or refit.")

    def _has_fingerprint(self, files: ModelFiles, expected: str) -> bool:
        if files.fingerprint == expected:
            return True
        if self.format_version_ != 1:
            return False
        # Format 1 hashed whatever was named like the graph.
        graph_files = sorted(files.graph.parent.glob("model.onnx*"))
        return fingerprint([files.tokenizer, *graph_files]) == expected
