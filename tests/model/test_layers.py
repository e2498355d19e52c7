"""The network's backward pass against finite differences, and the numba engine against NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sktransformer import _engines as engine
from sktransformer._data.targets import Classes
from sktransformer._engines import numpy as passes
from sktransformer._families.transformer.architecture import Architecture
from sktransformer._families.transformer.batch import rows_of
from sktransformer._families.transformer.encoding import encode, fit_tables
from sktransformer._families.transformer.layers import wire
from sktransformer._families.transformer.weights import initialise, view
from sktransformer._model.losses import Logistic, Pinball, Squared
from sktransformer._model.views import Sequences
from sktransformer._segments import bounds

PAPER = Architecture(
    encoding="fixed",
    attention="hardmax",
    readout="flatten",
    layer_norm=False,
    n_layers=2,
    n_heads=2,
    d_model=24,
    d_key=3,
    d_ff=5,
    d_readout=7,
    n_outputs=1,
    n_channels=2,
    n_tokens=6,
)
LEARNED = replace(PAPER, encoding="linear", d_model=10, n_outputs=3, layer_norm=True)
PAIRS = {"group": 2, "n_tokens": 3}
ARCHITECTURES = {
    "paper": PAPER,
    "mean": replace(LEARNED, readout="mean", n_middle=2),
    "set": replace(LEARNED, readout="max", positional=False, layer_norm=False),
    "bins": replace(
        LEARNED, encoding="bins", n_bins=3, per_position=True, window=2, stride=2, **PAIRS
    ),
    "filters": replace(
        LEARNED, encoding="window", window=3, dilations=(1, 2), n_filters=9, whiten=True, **PAIRS
    ),
}
LENGTHS = {"full": [6, 6, 6, 6], "padded": [3, 6, 0, 1, 9]}

every_network = pytest.mark.parametrize("name", ARCHITECTURES)
every_attention = pytest.mark.parametrize("attention", ["hardmax", "softmax", "none"])
with_and_without_padding = pytest.mark.parametrize("lengths", LENGTHS.values(), ids=LENGTHS)


def make(name, attention, lengths, dtype=np.float64):
    rng = np.random.default_rng(0)
    a = replace(ARCHITECTURES[name], attention=attention)
    lengths = np.array(lengths)
    values = rng.normal(size=(lengths.sum(), a.n_channels)).astype(dtype)
    rows = Sequences(values, bounds(lengths)[:-1], lengths)
    flat = initialise(a, 0, 1.0)
    flat = (flat + rng.normal(scale=0.1, size=len(flat))).astype(dtype)  # biases away from kinks
    return a, flat, rows, fit_tables(a, rows, np.zeros(0, int))


def loss_of(a):
    return Classes(np.arange(max(a.n_outputs, 2))).loss


def losses(scores, labels):
    """From the definition."""
    scores = np.c_[np.zeros(len(scores)), scores] if scores.shape[1] == 1 else scores
    return np.log(np.exp(scores).sum(axis=1)) - scores[np.arange(len(labels)), labels]


def gradient(module, a, flat, batch, slopes, beta, rows_at_once=100):
    """The outputs, and the gradient of ``sum(slopes * truncated outputs)``."""
    out = passes.outputs(wire(a), flat, batch)
    team = passes.Team(flat[None], np.ones(1, flat.dtype), 0 * flat[None], 0 * out[None])
    targets = out.clip(-beta, beta).astype(float) - slopes / 2  # where the squared loss has them
    goal = passes.Goal(0 * out, targets, np.ones(len(out), flat.dtype))
    module.mixture_gradient(Squared(a.n_outputs), wire(a), team, batch, goal, rows_at_once, beta)
    return team.outputs[0], team.gradients[0]


def adam_step(module, a, flat, batch, labels, rows_at_once):
    """The loss, and the gradient, which one step leaves as the sum of past gradients."""
    state = passes.AdamState(flat.copy(), *(np.zeros_like(flat) for _ in range(3)), flat)
    rules, loss = passes.AdamRules(len(labels), rows_at_once, 50.0, 2.0, 1e9, 1e9), np.zeros(1)
    module.adam_steps(
        loss_of(a), wire(a), state, rules, np.ones((1, 2)), 0, batch, 1.0 * labels[:, None], loss
    )
    return loss[0], state.sums


def finite_differences(function, flat, step=1e-6):
    def slope(i):
        moved = np.zeros_like(flat)
        moved[i] = step
        return (function(flat + moved) - function(flat - moved)) / (2 * step)

    return np.array([slope(i) for i in range(len(flat))])


@every_network
@pytest.mark.parametrize("attention", ["hardmax", "softmax"])
@with_and_without_padding
def test_every_weight_has_the_finite_difference_gradient(name, attention, lengths):
    a, flat, rows, tables = make(name, attention, lengths)
    if name == "paper":  # the widest network: one layer keeps the test quick
        a = replace(a, n_layers=1)
        flat = flat[: len(initialise(a, 0, 1.0))]
    batch = encode(a, tables, rows)
    out = passes.outputs(wire(a), flat, batch)
    beta = np.sort(np.abs(out), axis=None)[-2:].mean()  # truncates one output
    upstream = np.random.default_rng(1).normal(size=out.shape)

    def objective(flat):
        return np.sum(upstream * passes.outputs(wire(a), flat, batch).clip(-beta, beta))

    found = view(a, gradient(passes, a, flat, batch, upstream, beta)[1])
    expected = view(a, finite_differences(objective, flat))
    for field, ours, theirs in zip(found._fields, found, expected, strict=True):
        if theirs.size:
            assert np.abs(theirs).max() > 1e-5, field
            assert_allclose(ours, theirs, rtol=1e-5, atol=1e-8, err_msg=field)


@pytest.mark.parametrize("n_layers", [0, 1])
def test_embedded_levels_have_the_finite_difference_gradient(n_layers):
    rng, code_counts = np.random.default_rng(0), np.array([0, 4, 3, 0, 2])
    a = replace(ARCHITECTURES["bins"], n_channels=1, n_levels=10, n_layers=n_layers)
    table = np.where(
        code_counts,
        rng.integers(12, size=(9, 5)) % np.maximum(code_counts, 1),
        rng.normal(size=(9, 5)),
    )
    rows = Sequences.of_block(table[:, :, None])
    batch, flat = (
        encode(a, fit_tables(a, rows, code_counts), rows),
        initialise(a, 0, 1.0).astype(float),
    )
    upstream = rng.normal(size=(9, 3))
    expected = finite_differences(
        lambda flat: np.sum(upstream * passes.outputs(wire(a), flat, batch)), flat
    )
    assert view(a, expected).levels[1:].any()
    assert_allclose(
        gradient(passes, a, flat, batch, upstream, 1e3)[1], expected, rtol=1e-5, atol=1e-8
    )


@pytest.mark.parametrize("loss", [Logistic(3), Squared(3), Pinball(3, 0.2)], ids=repr)
def test_a_loss_has_the_finite_difference_slopes(loss):
    scores, targets = np.random.default_rng(0).normal(size=(2, 4, 3))
    targets = 1.0 * (targets > 0)
    expected = finite_differences(
        lambda f: loss.values(f.reshape(4, 3), targets).sum(), scores.ravel()
    )
    assert_allclose(loss.evaluate(scores, targets)[1].ravel(), expected, rtol=1e-5)


@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("rows_at_once", [4, 3])
def test_own_loss_has_the_finite_difference_gradient(n_outputs, rows_at_once):
    a, _, rows, tables = make("mean", "none", LENGTHS["full"])
    a = replace(a, n_outputs=n_outputs)
    flat = initialise(a, 0, 1.0).astype(float)
    batch, labels = encode(a, tables, rows), np.array([0, 1, 1, 0])

    def loss(flat):
        return losses(passes.outputs(wire(a), flat, batch) / 2, labels).mean()

    value, found = adam_step(passes, a, flat, batch, labels, rows_at_once)
    assert value == pytest.approx(loss(flat))
    assert np.abs(found).max() > 1e-3
    assert_allclose(found, finite_differences(loss, flat), rtol=1e-5, atol=1e-8)


@every_network
@every_attention
def test_a_row_does_not_depend_on_its_neighbours_or_their_padding(name, attention):
    a, flat, rows, tables = make(name, attention, LENGTHS["padded"])
    batch = encode(a, tables, rows)
    together = passes.outputs(wire(a), flat, batch)
    for r, expected in enumerate(together):
        for alone in encode(a, tables, rows.take(slice(r, r + 1))), rows_of(batch, r, r + 1):
            assert_allclose(passes.outputs(wire(a), flat, alone)[0], expected, atol=1e-12)


@every_network
@every_attention
@pytest.mark.parametrize("lengths", [*LENGTHS.values(), [0, 0]], ids=[*LENGTHS, "empty"])
def test_numba_engine_matches_numpy(name, attention, lengths):
    pytest.importorskip("numba")
    compiled = engine.load("numba")
    assert compiled is not passes
    tables = make(name, attention, LENGTHS["full"])[3]
    a, flat, rows, _ = make(name, attention, lengths)
    arguments = wire(a), flat, encode(a, tables, rows)
    assert_allclose(compiled.outputs(*arguments), passes.outputs(*arguments), rtol=1e-10)

    a, flat, rows, _ = make(name, attention, lengths, np.float32)
    batch, labels = encode(a, tables, rows), np.arange(len(lengths)) % 2
    slopes = np.random.default_rng(1).normal(size=(len(lengths), a.n_outputs)).astype(np.float32)
    for run, *arguments in [
        (gradient, flat, batch, slopes, 3.0, 3),
        (adam_step, flat, batch, labels, 3),
    ]:
        expected = run(passes, a, *arguments)
        for ours, theirs in zip(run(compiled, a, *arguments), expected, strict=True):
            assert np.any(theirs)
            assert_allclose(ours, theirs, atol=5e-5 * np.abs(theirs).max())


@pytest.mark.parametrize("name", ["numpy", "numba"])
def test_too_few_weights_are_refused(name):
    a, flat, rows, tables = make("mean", "hardmax", LENGTHS["full"])
    with pytest.raises(ValueError, match=r"fewer weights|cannot reshape"):
        engine.load(name).outputs(wire(a), flat[:-1], encode(a, tables, rows))
