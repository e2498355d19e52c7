"""The speed benchmark's networks and updates in PyTorch.

Networks are a leading axis, and their weights one flat tensor, so that clipping, the fused AdamW
and the projection are a few calls whatever the number of arrays.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from sktransformer._families.transformer.kernels import ADAM_DECAYS, ADAM_EPSILON, NORM_EPSILON
from sktransformer._families.transformer.layers import wire
from sktransformer._families.transformer.optimiser import MAX_GRADIENT_NORM
from sktransformer._model.projections import onto_sub_simplex

from .cases import N_NETWORKS, Task

torch.set_num_threads(1)


class Setup(NamedTuple):
    at_once: int  # networks in a batched product; one at a time can suit the cache better
    attention: str
    compiled: bool = False

    def __str__(self):
        return f"{self.at_once} at once, {self.attention}"


def setups(case):
    """The eager set-ups worth trying."""
    ways = ["max", "pool"] if case.architecture.attention == "hardmax" else ["plain", "sdpa"]
    return [Setup(at_once, way) for at_once in (N_NETWORKS, 1) for way in ways]


def train(case, setup):
    return _pgd(case, setup) if case.batches is None else _adam(case, setup)


def predict(case, setup):
    network = _network(case, setup)
    groups = _groups(case, setup)
    chunks = torch.tensor(case.chunks_to_predict())
    w = torch.tensor(case.outer_weights).float()

    def mixture(x):
        out = torch.cat([network(flat, x.expand(len(flat), *x.shape)) for flat in groups])
        return torch.tensordot(w, out.clamp(-case.beta, case.beta), 1)

    @torch.no_grad()
    def run(_):
        return torch.cat([mixture(x) for x in chunks]).numpy()

    return Task(run)


def _adam(case, setup):
    recipe = case.recipe
    network = _network(case, setup)
    starts = _groups(case, setup)
    features = torch.tensor(case.features())
    labels = torch.tensor(case.examples.targets[:, 0].astype(int))
    batches = torch.tensor(case.batches).split(setup.at_once)
    rates = case.learning_rates().tolist()
    targets = torch.eye(case.architecture.n_outputs)

    def start():
        groups = [flat.clone().requires_grad_() for flat in starts]
        return [torch.optim.AdamW([flat], betas=ADAM_DECAYS, fused=True) for flat in groups]

    def step(optimiser, centre, rows, number):
        settings = optimiser.param_groups[0]
        y = labels[rows]
        (flat,) = settings["params"]
        out = network(flat, features[rows])
        with torch.no_grad():
            truncated = out.clamp(-case.beta, case.beta)
            log_p = (truncated / case.temperature).log_softmax(2)
            d_out = (log_p.exp() - targets[y]) / (recipe.batch_size * case.temperature)
            d_out.masked_fill_((out - truncated) * d_out < 0, 0)  # it would lead further outside
        (gradient,) = torch.autograd.grad(out, flat, d_out)
        norms = torch.linalg.vector_norm(gradient, dim=1, keepdim=True)
        flat.grad = gradient.mul_(MAX_GRADIENT_NORM / norms.clamp(min=MAX_GRADIENT_NORM))
        # PyTorch places epsilon and the decay a little differently; this makes the updates equal.
        settings["lr"] = rates[number]
        settings["eps"] = ADAM_EPSILON / math.sqrt(1 - ADAM_DECAYS[1] ** (number + 1))
        settings["weight_decay"] = recipe.weight_decay / (1 + rates[number] * recipe.weight_decay)
        optimiser.step()
        _onto_balls(flat.detach(), centre, recipe.radius)
        return -log_p.gather(2, y[:, :, None]).mean((1, 2))

    def run(optimisers):
        curves = [
            torch.stack([step(optimiser, centre, rows[:, n], n) for n in range(recipe.n_steps)])
            for optimiser, centre, rows in zip(optimisers, starts, batches, strict=True)
        ]
        return torch.cat(curves, 1).numpy()

    return Task(run, start)


def _pgd(case, setup):
    recipe = case.recipe
    network = _network(case, setup)
    starts = _groups(case, setup)
    x = torch.tensor(case.features())
    labels = torch.tensor(case.examples.targets[:, 0].astype(int))
    x = x.expand(setup.at_once, *x.shape).contiguous()

    def run(groups):
        losses = []
        outer = case.outer_weights
        for _ in range(recipe.n_steps):
            w = torch.tensor(outer, dtype=torch.float32, requires_grad=True)
            out = torch.cat([network(flat, x) for flat in groups]).clamp(-case.beta, case.beta)
            loss = functional.cross_entropy(torch.tensordot(w, out, 1), labels)
            d_w, *gradients = torch.autograd.grad(loss, [w, *groups])
            for flat, centre, gradient in zip(groups, starts, gradients, strict=True):
                moved = flat.detach().sub_(gradient, alpha=recipe.learning_rate)
                _onto_balls(moved, centre, recipe.radius)
            outer = onto_sub_simplex(outer - recipe.learning_rate * d_w.numpy())
            losses.append([loss.item()])
        return np.array(losses)

    return Task(run, lambda: [flat.clone().requires_grad_() for flat in starts])


def _onto_balls(flat, centre, radius):
    distances = torch.linalg.vector_norm(flat - centre, dim=1, keepdim=True)
    if distances.max() > radius:
        flat.lerp_(centre, 1 - radius / distances.clamp(min=radius))


def _groups(case, setup):
    """The starting weights, as an (at_once, P) tensor for each group of networks."""
    return [flat.clone() for flat in torch.tensor(case.flat_weights()).split(setup.at_once)]


def _network(case, setup):
    a = case.architecture
    function = partial(_forward, a, wire(a).n_live, case.weight_shapes(), setup.attention)
    if not setup.compiled:
        return function
    torch.compiler.reset()  # or a few cases would exhaust its allowance of recompilations
    return torch.compile(function, fullgraph=True, dynamic=False)


def _forward(a, n_live, shapes, way, flat, x):
    """Weights (K, P) and features (K, rows, l, F) to untruncated outputs (K, rows, C)."""
    n_networks, n_rows, length, _ = x.shape
    parts = flat.split([math.prod(shape) for shape in shapes.values()], 1)
    w = {
        name: part.view(n_networks, -1, shape[-1])
        for (name, shape), part in zip(shapes.items(), parts, strict=True)
    }

    def norm(z):
        if not a.layer_norm:
            return z
        return z * torch.rsqrt((z * z).mean(2, keepdim=True) + NORM_EPSILON)

    def dense(z, name, layer=""):
        return torch.baddbmm(w[f"{name}_bias{layer}"], z, w[f"{name}{layer}"])

    z = x.flatten(1, 2)
    if a.per_position:
        matrices = w["embedding"].view(n_networks, length, -1, a.d_model)
        z = ((x.transpose(1, 2) @ matrices).transpose(1, 2) + w["position"][:, None]).flatten(1, 2)
    elif "embedding" in w:
        z = z.bmm(w["embedding"]).view(n_networks, n_rows, length, -1) + w["position"][:, None]
        z = z.flatten(1, 2)
    for n in range(a.n_layers):
        live = n_live if n == 0 else a.d_model
        inputs = norm(z)
        weight = w[f"qkv{n}"]
        if live < a.d_model:  # the paper's encoding ends in a one-hot position, and zeros
            qkv = inputs[:, :, :live].bmm(weight[:, :live]).view(n_networks, n_rows, length, -1)
            qkv = qkv + weight[:, None, live : live + length]
        else:
            qkv = inputs.bmm(weight)
        qkv = qkv.view(n_networks * n_rows, length, -1)
        edge = a.n_heads * a.d_key
        q, k, v = (t.unflatten(2, (a.n_heads, -1)) for t in qkv.split([edge, edge, a.d_model], 2))
        if a.attention == "hardmax":
            z = z + _hardmax(q, k, v, way).reshape(z.shape)
        else:
            z = z.baddbmm(_softmax(q, k, v, way).reshape(z.shape), w[f"attention_output{n}"])
        z = z + dense(dense(norm(z), "ffn_hidden", n).relu_(), "ffn_output", n)
    z = norm(z).view(n_networks, n_rows, length, -1)
    summary = z.flatten(2) if a.readout == "flatten" else z.mean(2)
    units = dense(summary, "readout_hidden").relu_()
    for n in range(a.n_middle):
        units = dense(units, "readout_middle", n).relu_()
    return dense(units, "readout_output")


def _hardmax(q, k, v, way):
    """All (rows, l, h, width). Only the winners' scores are differentiated."""
    n_rows, length, n_heads, _ = q.shape
    with torch.no_grad():
        if way == "max":
            winners = (q.transpose(1, 2) @ k.permute(0, 2, 3, 1)).max(3).indices
        else:  # channels-last pooling is an argmax that is vectorised, across the queries
            scores = (k.transpose(1, 2) @ q.permute(0, 2, 3, 1)).view(-1, length, 1, length)
            pooled = functional.max_pool2d_with_indices(scores.permute(0, 3, 1, 2), (length, 1))
            winners = pooled[1].reshape(n_rows, n_heads, length)
        tokens = winners.transpose(1, 2) + length * torch.arange(n_rows)[:, None, None]
        chosen = (tokens * n_heads + torch.arange(n_heads)).flatten()

    def pick(t):
        return t.flatten(0, 2).index_select(0, chosen).view(t.shape)

    return pick(v) * (q * pick(k)).sum(3, keepdim=True)


def _softmax(q, k, v, way):
    q, k, v = (t.transpose(1, 2) for t in (q, k, v))
    if way == "sdpa":
        return functional.scaled_dot_product_attention(q, k, v).transpose(1, 2)
    return (((q * q.shape[3] ** -0.5) @ k.transpose(2, 3)).softmax(3) @ v).transpose(1, 2)
