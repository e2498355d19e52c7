"""Both engines compute `_model.paper`, and the manual's softmax, from the public weights."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sktransformer import OverparamTransformerClassifier, paper


def encode(tokens, d_model):
    length, d = tokens.shape
    z = []
    for j in range(length):
        one_hot = [float(j == i) for i in range(length)]
        z.append(np.array([*tokens[j], 1.0, *one_hot] + [0.0] * (d_model - d - 1 - length)))
    return z


def head(z, i, w_query, w_key, w_value):
    scores = [(w_query @ z[i]) @ (w_key @ z[j]) for j in range(len(z))]
    shares = [math.exp((score - max(scores)) / math.sqrt(len(w_key))) for score in scores]
    return sum(shares[j] / sum(shares) * (w_value @ z[j]) for j in range(len(z)))


def softmax_network(tokens, w):
    n_layers, n_heads, _, d_model = w["query"].shape
    z = encode(tokens, d_model)
    for n in range(n_layers):
        y = []
        for i in range(len(z)):
            heads = np.concatenate(
                [
                    head(z, i, w["query"][n, s], w["key"][n, s], w["value"][n, s])
                    for s in range(n_heads)
                ]
            )
            y.append(z[i] + w["attention_output"][n] @ heads)
        for i in range(len(z)):
            hidden = np.maximum(w["ffn_hidden"][n] @ y[i] + w["ffn_hidden_bias"][n], 0)
            z[i] = y[i] + w["ffn_output"][n] @ hidden + w["ffn_output_bias"][n]
    hidden = np.maximum(w["readout_hidden"] @ np.concatenate(z) + w["readout_hidden_bias"], 0)
    return w["readout_output"] @ hidden + w["readout_output_bias"]


@pytest.mark.parametrize("engine", ["numpy", "auto"])
@pytest.mark.parametrize("attention", ["hardmax", "softmax"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_formulas_reproduce_the_decision_function(engine, attention, n_classes):
    X = np.random.default_rng(0).normal(size=(20, 4, 3))
    y = X[:, :n_classes, 0].argmax(axis=1)
    clf = OverparamTransformerClassifier(
        3,
        preset="paper",
        standardize=False,
        attention=attention,
        n_layers=2,
        n_steps=10,
        beta=0.6,
        engine=engine,
        random_state=0,
    ).fit(X, y)
    weights = [clf.network_weights(k) for k in range(3)]
    network = paper.network if attention == "hardmax" else softmax_network
    outputs = np.array([[network(tokens, w) for w in weights] for tokens in X])
    assert 0 < np.mean(np.abs(outputs) > 0.6) < 1  # the truncation binds, but not everywhere
    expected = np.einsum("k,nkc->nc", clf.outer_weights_, outputs.clip(-0.6, 0.6))
    if attention == "hardmax":
        assert_allclose([paper.mixture(x, weights, clf.outer_weights_, 0.6) for x in X], expected)
    assert_allclose(clf.decision_function(X), expected.squeeze(), rtol=1e-9, atol=1e-12)
