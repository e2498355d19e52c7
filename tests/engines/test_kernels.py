"""Each numba kernel against its NumPy reference, on shapes that fill no vector or tile evenly."""

from functools import cache
from types import FunctionType

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sktransformer._engines.numpy import AdamState
from sktransformer._families.ridge import filters, points
from sktransformer._families.ridge.member import ENCODINGS
from sktransformer._families.transformer import kernels as reference
from sktransformer._model.losses import (
    Gamma,
    Logistic,
    Loss,
    Pinball,
    Poisson,
    Softmax,
    SoftSoftmax,
    Squared,
)
from sktransformer._segments import bounds

numba = pytest.importorskip("numba")

from sktransformer._engines import numba as engine  # noqa: E402
from sktransformer._engines.numba import gemm, linking, losses, simd  # noqa: E402

SIZES = [1, 2, 3, 5, 7, 8, 9, 13, 16, 17, 24, 31, 33, 50, 67, 100, 128]


@cache
def compiled(name):
    """The code that the engine runs: in compiled code, a reference's name means its kernel."""
    for kernel in linking.LINKED:
        linking.prepare(kernel, 32)
    function = getattr(reference, name)
    return numba.njit(lambda *arguments: function(*arguments))


def compare(name, *arguments):
    """Both the results and whatever is changed in place must agree. Returns the reference's."""
    outcomes = []
    for function in compiled(name), getattr(reference, name):
        copies = [np.copy(arg) if isinstance(arg, np.ndarray) else arg for arg in arguments]
        if isinstance(copies[0], Loss):
            loss = copies.pop(0)
            result = function(losses.code_of(loss) if function is compiled(name) else loss, *copies)
        else:
            result = function(*copies)
        results = [] if result is None else list(result) if isinstance(result, tuple) else [result]
        outcomes.append(results + copies)
    for ours, theirs in zip(*outcomes, strict=True):
        assert_allclose(ours, theirs, atol=1e-5 * np.nanmax(np.abs(theirs), initial=0.1), rtol=0)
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
        compare("add_to", d_out, out)
        compare("linear_input_backward", d_out, x, weight, False)
        compare("linear_input_backward", d_out, x, weight, True)
        compare("linear_weight_backward", d_out, x, draw(k, n), bias)
        compare("linear_weight_backward", d_out, x, draw(k, n), bias[:0])
        compare("linear", draw(m, k + 3), weight, bias, False)  # with columns to leave out
        compare("linear_weight_backward", d_out, draw(m, k + 3), draw(k, n), bias)


def test_the_tiles_for_avx_512_on_any_processor(draws):
    source = FunctionType(gemm.gemm.__code__, vars(gemm) | {"HAS_WIDE_REGISTERS": True})
    wide, address = simd.kernel(source), simd.pointer

    @numba.njit
    def add_product(c, a, b):
        (m, k), n = a.shape, b.shape[1]
        wide(address(c), n, address(a), k, 1, address(b), n, m, n, k, gemm.ADD, address(c), n)

    for draw in draws:
        m, k, n = draw.sizes(3)
        a, b, c = draw(m, k), draw(k, n + 32), draw(m, n + 32)
        expected = c + a @ b
        add_product(c, a, b)
        assert_allclose(c, expected, atol=1e-4)


def test_embed(draws):
    for draw in draws:
        m, k, n = draw.sizes(3)
        for positions in np.arange(m) % 3, draw.rng.integers(3, size=m):
            for weight in draw(1, k, n), draw(3, k, n):
                compare("embed", draw(m, k), positions, weight, draw(3, n))
                compare("embed_backward", draw(m, n), draw(m, k), positions, weight, draw(3, n))


def test_look_up(draws):
    for draw in draws:
        m, n_levels, n = draw.sizes(3)
        for k in 0, 1, 3:
            entries = draw.rng.integers(n_levels, size=(m, k))
            compare("look_up", draw(m, n), draw(n_levels, n), entries)
            compare("look_up_backward", draw(m, n), draw(n_levels, n), entries)


def test_rms_norm(draws):
    for draw in draws:
        m, odd_width = draw.sizes(2)
        for n in odd_width, 32:
            compare("rms_norm_backward", draw(m, n), *compare("rms_norm", draw(m, n) + 5))


@pytest.mark.parametrize("with_max", [False, True])
def test_pool(draws, with_max):
    for draw in draws:
        edges = draw.bounds()
        x = draw(edges[-1], *draw.sizes(1)).round()  # with ties
        out = compare("pool", x, edges, with_max)
        for rectified in False, True:
            compare("pool_backward", draw(*out.shape), x, out, edges, rectified)


def attention_input(draw, d_key=None, d_value=None):
    edges, n_heads = draw.bounds(), int(draw.rng.integers(1, 4))
    d_key, d_value = d_key or draw.sizes(1)[0], d_value or draw.sizes(1)[0]
    return draw(edges[-1], n_heads * (2 * d_key + d_value)), edges, n_heads, d_key


@pytest.mark.parametrize("widths", [(), (8,), (8, 8)])  # 8 has its own code
def test_hardmax(draws, widths):
    for draw in draws:
        qkv, edges, n_heads, d_key = attention_input(draw, *widths)
        qkv = qkv.round()  # exact scores, with many ties
        heads, winners, scores = compare("hardmax", qkv, edges, n_heads, d_key)
        compare("hardmax_backward", draw(*heads.shape), qkv, winners, scores, d_key)


def test_hardmax_gives_a_tie_to_the_first_token_and_never_picks_padding():
    # Queries of 1 and negative keys: zero padding would beat them all.
    qkv = np.array([[1, -2, 10], [1, -1, 20], [1, -1, 30], [1, -5, 40]], np.float32)
    for attend in reference.hardmax, compiled("hardmax"):
        heads, winners, _ = attend(qkv, np.array([0, 3, 4]), 1, 1)
        assert_array_equal(winners[:, 0], [1, 1, 1, 3])
        assert_array_equal(heads[:, 0], [-20, -20, -20, -200])


def test_softmax(draws):
    for draw in draws:
        qkv, *rest = attention_input(draw)
        qkv[::5] *= 4  # some weights vanish
        # Each engine lays out the weights in its own way, so they are compared by their effect.
        (ours, our_weights), (theirs, weights) = (
            attend(qkv, *rest) for attend in (compiled("softmax"), reference.softmax)
        )
        assert_allclose(ours, theirs, atol=1e-4)
        d_out = draw(*ours.shape)
        expected = reference.softmax_backward(d_out, qkv, weights, *rest)
        found = compiled("softmax_backward")(d_out, qkv, our_weights, *rest)
        assert_allclose(found, expected, atol=2e-5 * np.abs(expected).max())


@pytest.mark.parametrize("name", ["shares", "winners"])
@pytest.mark.parametrize("shape", [(1, 2, 1), (3, 49, 2), (5, 130, 7)])
def test_random_filters(name, shape):
    """Small whole numbers make every response exact, and many of them tie."""
    rng, encoding = np.random.default_rng(0), ENCODINGS[name]
    block = rng.integers(-2, 3, shape).astype(np.float32)
    tables = encoding.draw(block, 256, rng, {})
    tables["filters"] = (4 * tables["filters"]).round()
    expected = encoding.features(tables, block, filters.pool)
    assert np.ptp(expected) > 0.5
    assert_allclose(encoding.features(tables, block, engine.pool_filters), expected, atol=1e-5)


def test_laplace(draws):
    for draw in draws:
        m, n = draw.sizes(2)
        squares, nearest = 300 * draw(m, n) ** 3, -np.abs(draw(m))
        squares[0, 0] = np.nan
        ours, theirs = np.array([[squares, squares]] * 2)
        engine.laplace(ours[0], nearest, 40.0, ours[1])
        points.laplace(theirs[0], nearest, 40.0, theirs[1])
        assert_allclose(ours, theirs, rtol=2e-5)


def every_loss(draw, n_rows, n_outputs, beta):
    yield Logistic(n_outputs), 1.0 * draw.rng.integers(2, size=(n_rows, n_outputs))
    yield SoftSoftmax(n_outputs), draw.rng.dirichlet(np.ones(n_outputs), n_rows)
    yield Logistic(n_outputs), draw.rng.random((n_rows, n_outputs))
    yield Softmax(n_outputs), 1.0 * draw.rng.integers(n_outputs, size=(n_rows, 1))
    gaps = np.where(draw.rng.random((n_rows, n_outputs)) < 0.2, np.nan, 0)
    yield Logistic(n_outputs), gaps + draw.rng.integers(2, size=gaps.shape)
    for loss in Squared(n_outputs), Pinball(n_outputs, (0.2, 0.9)):
        yield loss, gaps + draw(n_rows, n_outputs)
    if beta > 20:  # the exponential of a log link would overflow
        return
    yield Poisson(n_outputs), gaps + draw.rng.poisson(1, gaps.shape)
    yield Gamma(n_outputs), gaps + draw.rng.gamma(2, size=gaps.shape)


@pytest.mark.parametrize("beta", [2.0, 500.0])
def test_losses(draws, beta):
    for draw in draws:
        m, n = draw.sizes(2)
        for loss, targets in every_loss(draw, m, n, beta):
            out = beta * draw(m, n)
            compare("mix", draw(m, n), out, 0.3, beta)
            compare("mix_backward", draw(m, n), out, 0.3, beta)
            compare("loss_slopes", loss, draw(m, n), targets, draw(m) ** 2)
            compare("own_loss", loss, out, targets, beta, 2.0, 1.0)


def test_own_loss_passes_the_truncation_only_toward_the_inside():
    out, labels = np.array([[9.0], [9.0]]), np.array([[1.0], [0.0]])
    right, wrong = reference.own_loss(Logistic(1), out, labels, 2.0, 1.0, 0.5)[1][:, 0]
    assert right == 0
    assert wrong > 0.4


@pytest.mark.parametrize("max_norm", [0.5, 100.0])
def test_adam_update_is_adamw(draws, max_norm):
    for draw in draws:
        (n,) = draw.sizes(1)
        state = weights, gradient, sums, squares, start = (*draw(3, n), draw(n) ** 2, draw(n))
        clipped = gradient * min(max_norm / np.linalg.norm(gradient), 1)
        sums, squares = 0.9 * sums + clipped, 0.99 * squares + clipped**2
        moved = 0.8 * weights - 0.02 * (0.1 * sums) / (np.sqrt(0.01 * squares) + 1e-8)
        for adam_update in reference.adam_update, compiled("adam_update"):
            found = AdamState(*map(np.copy, state))
            distance = adam_update(found, 0.02, 0.8, max_norm)
            assert_allclose(found, [moved, 0 * moved, sums, squares, start], atol=1e-5)
            assert distance == pytest.approx(np.linalg.norm(moved - start), abs=1e-4)
