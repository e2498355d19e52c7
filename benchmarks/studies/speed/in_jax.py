"""The speed benchmark's networks and updates in JAX. A block of Adam steps is one compiled call."""

import math
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from jax import lax
from jax import numpy as jnp

from sktransformer._families.transformer.kernels import ADAM_DECAYS, ADAM_EPSILON, NORM_EPSILON
from sktransformer._families.transformer.layers import wire
from sktransformer._families.transformer.optimiser import MAX_GRADIENT_NORM
from sktransformer._model.projections import onto_sub_simplex

from .cases import Task

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_cpu_enable_async_dispatch", False)


class Setup(NamedTuple):
    networks: str  # "vmap" or "map"
    attention: str

    def __str__(self):
        return f"{self.networks}, {self.attention}"

    def over_networks(self, function, arguments):
        if self.networks == "vmap":
            return jax.vmap(function)(arguments)
        return lax.map(function, arguments)


def setups(case):
    ways = ["argmax", "compare"] if case.architecture.attention == "hardmax" else ["plain"]
    return [Setup(networks, way) for networks in ("vmap", "map") for way in ways]


def train(case, setup):
    return _pgd(case, setup) if case.batches is None else _adam(case, setup)


def predict(case, setup):
    @jax.jit
    def outputs(weights, w, chunks):
        return lax.map(partial(_mixture, case, setup, weights, w), chunks)

    arguments = _weights(case), jnp.array(case.outer_weights), jnp.array(case.chunks_to_predict())
    return Task(lambda _: np.asarray(outputs(*arguments)).reshape(case.n_predicted, -1))


def _adam(case, setup):
    recipe = case.recipe
    a = case.architecture
    rates = case.learning_rates()
    counts = np.arange(1, recipe.n_steps + 1)
    step_sizes = rates * np.sqrt(1 - ADAM_DECAYS[1] ** counts) / (1 - ADAM_DECAYS[0] ** counts)
    shrinks = 1 / (1 + rates * recipe.weight_decay)

    def step(features, labels, centre, state, inputs):
        weights, first, second = state  # the last two are Adam's moments
        rows, step_size, shrink = inputs
        out, backward = jax.vjp(partial(_forward, a, setup.attention, features[rows]), weights)
        truncated = out.clip(-case.beta, case.beta)
        log_p = jax.nn.log_softmax(truncated / case.temperature)
        one_hot = jax.nn.one_hot(labels[rows], a.n_outputs)
        d_out = (jnp.exp(log_p) - one_hot) / (recipe.batch_size * case.temperature)
        (gradient,) = backward(jnp.where((out - truncated) * d_out < 0, 0, d_out))
        scale = MAX_GRADIENT_NORM / jnp.maximum(_length(gradient), MAX_GRADIENT_NORM)
        moved = {}
        new_first = {}
        new_second = {}
        for name in weights:
            g = scale * gradient[name]
            m = first[name] + (1 - ADAM_DECAYS[0]) * (g - first[name])
            v = second[name] + (1 - ADAM_DECAYS[1]) * (g * g - second[name])
            moved[name] = shrink * weights[name] - step_size * m / (jnp.sqrt(v) + ADAM_EPSILON)
            new_first[name] = m
            new_second[name] = v
        state = _onto_ball(moved, centre, recipe.radius), new_first, new_second
        return state, -(one_hot * log_p).sum() / recipe.batch_size

    @jax.jit
    def block(starts, batches, features, labels):
        def one_network(arguments):
            start, rows = arguments
            zeros = jax.tree.map(jnp.zeros_like, start)
            advance = partial(step, features, labels, start)
            return lax.scan(advance, (start, zeros, zeros), (rows, step_sizes, shrinks))

        return setup.over_networks(one_network, (starts, batches))

    arrays = case.batches, case.features(), case.examples.targets[:, 0].astype(int)
    arguments = _weights(case), *map(jnp.array, arrays)
    return Task(lambda _: np.asarray(jax.block_until_ready(block(*arguments))[1]).T)


def _pgd(case, setup):
    recipe = case.recipe
    starts = _weights(case)
    data = jnp.array(case.features()), jnp.array(case.examples.targets[:, 0].astype(int))

    def mixture_loss(weights, w, x, labels):
        log_p = jax.nn.log_softmax(_mixture(case, setup, weights, w, x))
        return -jnp.take_along_axis(log_p, labels[:, None], 1).mean()

    @jax.jit
    def step(weights, w, centres, x, labels):
        loss, (gradient, d_w) = jax.value_and_grad(mixture_loss, (0, 1))(weights, w, x, labels)
        moved = jax.tree.map(lambda p, g: p - recipe.learning_rate * g, weights, gradient)
        return jax.vmap(partial(_onto_ball, radius=recipe.radius))(moved, centres), loss, d_w

    def run(_):
        losses = []
        weights = starts
        w = case.outer_weights
        for _ in range(recipe.n_steps):
            weights, loss, d_w = jax.block_until_ready(step(weights, w, starts, *data))
            w = onto_sub_simplex(w - recipe.learning_rate * np.asarray(d_w))
            losses.append([float(loss)])
        return np.array(losses)

    return Task(run)


def _weights(case):
    """Each array by name, with the networks on its first axis."""
    shapes = case.weight_shapes()
    ends = np.cumsum([math.prod(shape) for shape in shapes.values()])
    parts = np.split(case.flat_weights(), ends[:-1], axis=1)
    return {
        name: jnp.array(part.reshape(-1, *shape))
        for (name, shape), part in zip(shapes.items(), parts, strict=True)
    }


def _length(arrays):
    return jnp.sqrt(sum(jnp.sum(array * array) for array in arrays.values()))


def _onto_ball(weights, centre, radius):
    offset = jax.tree.map(jnp.subtract, weights, centre)
    excess = 1 - radius / jnp.maximum(_length(offset), radius)
    return jax.tree.map(lambda p, o: p - excess * o, weights, offset)


def _mixture(case, setup, weights, w, x):
    out = setup.over_networks(partial(_forward, case.architecture, setup.attention, x), weights)
    return jnp.tensordot(w, out.clip(-case.beta, case.beta), 1)


def _forward(a, way, x, w):
    """Features (rows, l, F) and one network's weights to untruncated outputs (rows, C)."""
    n_rows, length, _ = x.shape

    def norm(z):
        return z * lax.rsqrt((z * z).mean(1, keepdims=True) + NORM_EPSILON) if a.layer_norm else z

    def dense(z, name, layer=""):
        return z @ w[f"{name}{layer}"] + w[f"{name}_bias{layer}"]

    if a.per_position:
        z = jnp.einsum("rlf,lfc->rlc", x, w["embedding"]) + w["position"]
    elif "embedding" in w:
        z = x @ w["embedding"] + w["position"]
    else:
        z = x
    z = z.reshape(n_rows * length, -1)
    for n in range(a.n_layers):
        live = wire(a).n_live if n == 0 else a.d_model
        qkv = norm(z)[:, :live] @ w[f"qkv{n}"][:live]
        if live < a.d_model:  # the paper's encoding ends in a one-hot position, and zeros
            qkv += jnp.tile(w[f"qkv{n}"][live : live + length], (n_rows, 1))
        parts = jnp.split(qkv, a.n_heads * a.d_key * np.array([1, 2]), axis=1)
        q, k, v = (part.reshape(n_rows, length, a.n_heads, -1) for part in parts)
        if a.attention == "hardmax":
            z += _hardmax(q, k, v, way).reshape(z.shape)
        else:
            shares = jax.nn.softmax(jnp.einsum("rqhc,rkhc->rhqk", q * a.d_key**-0.5, k))
            heads = jnp.einsum("rhqk,rkhc->rqhc", shares, v)
            z += heads.reshape(z.shape) @ w[f"attention_output{n}"]
        z += dense(jax.nn.relu(dense(norm(z), "ffn_hidden", n)), "ffn_output", n)
    z = norm(z).reshape(n_rows, length, -1)
    summary = z.reshape(n_rows, -1) if a.readout == "flatten" else z.mean(1)
    units = jax.nn.relu(dense(summary, "readout_hidden"))
    for n in range(a.n_middle):
        units = jax.nn.relu(dense(units, "readout_middle", n))
    return dense(units, "readout_output")


def _hardmax(q, k, v, way):
    """All (rows, l, h, width). Only the winners' scores are differentiated."""
    n_rows, length, n_heads, _ = q.shape
    scores = lax.stop_gradient(jnp.einsum("rqhc,rkhc->rhqk", q, k))
    if way == "argmax":
        winners = scores.argmax(3)
    else:  # two plain reductions, which vectorise where an argmax may not
        is_best = scores == scores.max(3, keepdims=True)
        winners = jnp.where(is_best, jnp.arange(length, dtype=scores.dtype), length - 1).min(3)
    tokens = winners.astype(int).swapaxes(1, 2) + length * jnp.arange(n_rows)[:, None, None]
    chosen = tokens * n_heads + jnp.arange(n_heads)

    def pick(t):
        return t.reshape(-1, t.shape[3]).at[chosen].get(mode="promise_in_bounds")

    return pick(v) * (q * pick(k)).sum(3, keepdims=True)
