"""Each numba kernel against its NumPy reference, on shapes that fill no vector or tile evenly."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sktransformer._kernels import reference
from sktransformer._network.batch import bounds

numba = pytest.importorskip("numba")

from sktransformer._kernels import attention, dense, update  # noqa: E402

SIZES = [1, 2, 3, 5, 7, 8, 9, 13, 16, 17, 24, 31, 33, 50, 67]


@cache
def twin(name):
    module = next(m for m in (dense, attention, update) if name in vars(m))
    return numba.njit(getattr(module, name), error_model="numpy")


def compare(name, *arguments):
    """Both the results and whatever is changed in place must agree. Returns the reference's."""
    outcomes = []
    for function in twin(name), getattr(reference, name):
        copies = [np.copy(arg) if isinstance(arg, np.ndarray) else arg for arg in arguments]
        result = function(*copies)
        results = [] if result is None else list(result) if isinstance(result, tuple) else [result]
        outcomes.append(results + copies)
    for ours, theirs in zip(*outcomes, strict=True):
        assert_allclose(ours, theirs, atol=1e-5 * np.max(np.abs(theirs), initial=0.1), rtol=0)
    return result


class Draw:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def sizes(self, count):
        return self.rng.choice(SIZES, count).tolist()

    def __call__(self, *shape):
        return self.rng.normal(size=shape).astype(np.float32)

    def bounds(self):
        return bounds(self.rng.permutation([0, *self.sizes(3)]))


@pytest.fixture
def draws():
    return map(Draw, range(40))


def test_linear(draws):
    for draw in draws:
        m, k, n = draw.sizes(3)
        x, weight, bias, d_out = draw(m, k), draw(k, n), draw(n), draw(m, n)
        compare("linear", x, weight, bias[:0], False)
        compare("linear", x, weight, bias, False)
        out = compare("linear", x, weight, bias, True)
        compare("relu_backward", d_out, out)
        compare("add_to", d_out, out)
        compare("linear_input_backward", d_out, x, weight, False)
        compare("linear_input_backward", d_out, x, weight, True)
        compare("linear_weight_backward", d_out, x, draw(k, n), bias)
        compare("linear_weight_backward", d_out, x, draw(k, n), bias[:0])


def test_embed(draws):
    for draw in draws:
        m, k, n = draw.sizes(3)
        for positions in np.arange(m) % 3, draw.rng.integers(3, size=m):
            for weight in draw(1, k, n), draw(3, k, n):
                compare("embed", draw(m, k), positions, weight, draw(3, n))
                compare("embed_backward", draw(m, n), draw(m, k), positions, weight, draw(3, n))


def test_rms_norm(draws):
    for draw in draws:
        m, n = draw.sizes(2)
        compare("rms_norm_backward", draw(m, n), *compare("rms_norm", draw(m, n) + 5))


@pytest.mark.parametrize("with_max", [False, True])
def test_pool(draws, with_max):
    for draw in draws:
        edges = draw.bounds()
        x = draw(edges[-1], *draw.sizes(1)).round()  # with ties
        out = compare("pool", x, edges, with_max)
        compare("pool_backward", draw(*out.shape), x, out, edges)


def attention_input(draw):
    edges, n_heads, (d_key, d_value) = draw.bounds(), int(draw.rng.integers(1, 4)), draw.sizes(2)
    return draw(edges[-1], n_heads * (2 * d_key + d_value)), edges, n_heads, d_key


def test_hardmax(draws):
    for draw in draws:
        qkv, edges, n_heads, d_key = attention_input(draw)
        qkv = qkv.round()  # exact scores, with many ties
        heads, winners, scores = compare("hardmax", qkv, edges, n_heads, d_key)
        compare("hardmax_backward", draw(*heads.shape), qkv, winners, scores, d_key)


def test_hardmax_gives_a_tie_to_the_first_token_and_never_picks_padding():
    # Queries of 1 and negative keys: zero padding would beat them all.
    qkv = np.array([[1, -2, 10], [1, -1, 20], [1, -1, 30], [1, -5, 40]], np.float32)
    for hardmax in reference.hardmax, twin("hardmax"):
        heads, winners, _ = hardmax(qkv, np.array([0, 3, 4]), 1, 1)
        assert_array_equal(winners[:, 0], [1, 1, 1, 3])
        assert_array_equal(heads[:, 0], [-20, -20, -20, -200])


def test_softmax(draws):
    for draw in draws:
        qkv, *rest = attention_input(draw)
        qkv[::5] *= 4  # some weights vanish
        # Each engine lays out the weights in its own way, so they are compared by their effect.
        (ours, our_weights), (theirs, weights) = (
            softmax(qkv, *rest) for softmax in (twin("softmax"), reference.softmax)
        )
        assert_allclose(ours, theirs, atol=1e-4)
        d_out = draw(*ours.shape)
        expected = reference.softmax_backward(d_out, qkv, weights, *rest)
        found = twin("softmax_backward")(d_out, qkv, our_weights, *rest)
        assert_allclose(found, expected, atol=2e-5 * np.abs(expected).max())


@pytest.mark.parametrize("temperature", [0.0, 1.0, 2.0])
def test_truncated_loss_backward(draws, temperature):
    for draw in draws:
        m, n = draw.sizes(2)
        targets = draw.rng.random((m, n), np.float32)
        compare("truncated_loss_backward", 3 * draw(m, n), targets, 2.0, temperature)


def test_own_loss_passes_the_truncation_only_toward_the_inside():
    out, targets = np.array([[9.0], [9.0]]), np.array([[1.0], [0.0]])
    right, wrong = reference.truncated_loss_backward(out, targets, 2.0, 1.0)[:, 0]
    assert right == 0
    assert wrong > 0.4


@pytest.mark.parametrize("max_norm", [0.5, 100.0])
def test_adam_update(draws, max_norm):
    for draw in draws:
        (n,) = draw.sizes(1)
        compare("adam_update", draw(n), draw(n), draw(2, n) ** 2, draw(n), 0.01, 0.9, max_norm)
