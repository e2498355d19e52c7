"""What the speed benchmark times: the networks, their starting weights and their data."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sktransformer import OverparamTransformerClassifier
from sktransformer._data.examples import Examples
from sktransformer._data.preparation import Given, Request, prepare
from sktransformer._data.targets import classification_task
from sktransformer._families.transformer.encoding import encode
from sktransformer._families.transformer.layers import wire
from sktransformer._families.transformer.training import WARM_UP, TransformerRecipe
from sktransformer._families.transformer.weights import multiply_adds, shapes
from sktransformer._model.losses import Softmax
from sktransformer._selection.recipes import make_recipes, needs_of
from sktransformer._settings import Settings

from ...data import suites

N_NETWORKS = 8  # enough for a peer to gain by batching them
BATCH_SIZE = 32  # small, so that a library's cost for each call shows, as it does in a real fit
N_CLASSES = 10  # as in digits
PREDICTED_TOKENS = 8192  # the same for every shape, so that their times are alike
CHUNK_TOKENS = 1024  # the peers predict this many at a time, to stay in the cache


class Task(NamedTuple):
    """`run(start())` is one repetition, and only `run` is timed."""

    run: Callable
    start: Callable = lambda: None
    scale: float = 1.0  # multiplies its time


@dataclass(frozen=True)
class Case:
    """A repetition takes `recipe.n_steps` steps from the same start, in every library."""

    classifier: OverparamTransformerClassifier
    X: np.ndarray
    y: np.ndarray
    recipe: TransformerRecipe
    examples: Examples
    beta: float
    batches: np.ndarray | None  # (K, steps, batch) row numbers; None for full-batch "pgd"

    @property
    def architecture(self):
        return self.recipe.architecture

    @property
    def n_predicted(self):
        return PREDICTED_TOKENS // self.architecture.n_tokens

    @property
    def outer_weights(self):
        return np.full(N_NETWORKS, 1 / N_NETWORKS)

    @property
    def temperature(self):
        return Softmax(N_CLASSES).temperature

    def networks(self):
        return [self.recipe.untrained(k).materialised() for k in range(N_NETWORKS)]

    def flat_weights(self):
        """(K, P)."""
        return np.stack([network.weights for network in self.networks()])

    def weight_shapes(self):
        """The arrays that make up a row of `flat_weights`, in order, with layers named apart."""
        arrays = {}
        for name, shape in shapes(self.architecture).items():
            if name.startswith(("qkv", "attention", "ffn", "readout_middle")):
                arrays |= {f"{name}{layer}": shape[1:] for layer in range(shape[0])}
            elif name == "embedding" and shape[0] == 1:  # all positions share it
                arrays[name] = shape[1:]
            else:
                arrays[name] = shape
        return {name: shape for name, shape in arrays.items() if math.prod(shape)}

    def features(self):
        """(n, l, F) for the peers, who are spared the work of encoding."""
        a = self.architecture
        rows = self.examples.rows.main.take(slice(None))
        return encode(a, self.recipe.tables, rows).features.reshape(-1, a.n_tokens, a.n_features)

    def chunks_to_predict(self):
        """(chunks, rows, l, F)."""
        features = self.features()[: self.n_predicted]
        return features.reshape(PREDICTED_TOKENS // CHUNK_TOKENS, -1, *features.shape[1:])

    def learning_rates(self):
        """Adam's schedule."""
        n_steps = self.recipe.n_steps
        steps = np.arange(n_steps)
        shares = np.minimum((steps + 1) / (WARM_UP * n_steps), 1 - steps / n_steps)
        return self.recipe.learning_rate * shares

    def operations(self, task):
        """The floating-point operations that the matrix products of a step or a prediction need."""
        a = self.architecture
        per_column = a.n_tokens * (2 * a.n_heads * a.d_key + a.d_model)  # of the first attention
        forward = multiply_adds(a)
        if task == "predict":
            return 2 * forward * N_NETWORKS * self.n_predicted
        # The first product has no gradient for its input.
        if a.encoding == "fixed":
            first = wire(a).n_live * per_column
        else:
            first = a.n_tokens * a.n_features * a.d_model
        backward = 2 * forward - first
        if a.attention == "hardmax":  # no gradient flows through the l x l scores
            backward -= 2 * a.n_layers * a.n_heads * a.d_key * a.n_tokens**2
        n_rows = len(self.examples.targets) if self.batches is None else self.recipe.batch_size
        return 2 * (forward + backward) * N_NETWORKS * n_rows


def make_case(shape, attention):
    """`shape` is "paper", "table", or l and d as in "32x12"."""
    if shape == "table":
        return _table_case(attention)
    if shape == "paper":
        return _paper_case(attention)
    return _adam_case(*map(int, shape.split("x")), attention)


def _adam_case(n_tokens, token_dim, attention):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2048, n_tokens, token_dim), np.float32)
    y = (X.mean(axis=1) @ rng.standard_normal((token_dim, N_CLASSES))).argmax(axis=1)
    y[:N_CLASSES] = range(N_CLASSES)
    return _case(
        X,
        y,
        kinds=["set"],  # which does not group tokens
        attention=attention,
        readout="mean",
        layer_norm=True,
        n_layers=2,
        n_heads=4,
        d_model=32,
        d_key=8,
        d_ff=64,
        d_readout=64,
        learning_rate=0.006,
        batch_size=BATCH_SIZE,
        n_steps=max(256 // n_tokens, 4),
    )


def _table_case(attention):
    """The network that the defaults try first on a table of 5,000 rows and 16 columns."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((5000, 16), np.float32)
    y = (X @ rng.standard_normal((16, N_CLASSES))).argmax(axis=1)
    return _case(X, y, attention=attention, n_steps=8, kinds=["columns"])


def _paper_case(attention):
    """A fixed, short step: none is refused, and no network loses its weight and is skipped."""
    digits = suites.load(None, "digits")
    settings = {"preset": "paper", "n_steps": 3, "learning_rate": 0.05, "radius": 30}
    return _case(digits.X_train, digits.y_train, attention=attention, **settings)


def _case(X, y, **parameters):
    model = OverparamTransformerClassifier(
        N_NETWORKS, early_stopping=False, random_state=0, **parameters
    )
    settings = Settings.of(model)
    given = Given(X, y)
    needs = needs_of(settings, is_stream=False)
    prepared = prepare(Request(settings, given, Given(), "", classification_task, None, needs))
    recipe = make_recipes(settings, prepared)[0]
    examples = prepared.data.train
    if settings.solver == "pgd":
        return Case(model, X, y, recipe, examples, math.log(len(y)), None)
    shape = N_NETWORKS, recipe.n_steps, recipe.batch_size
    batches = np.random.default_rng(0).integers(len(y), size=shape)
    return Case(model, X, y, recipe, examples, 2 * math.log(len(y)), batches)
