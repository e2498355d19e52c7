"""What each of the theory studies fits and measures.

A study is a list of (variant, value) pairs and a function of one pair and a seed. Risks come from
the true posterior of other rows, so no drawn test label enters them.
"""

import time
from functools import cache
from itertools import product
from unittest.mock import patch

import numpy as np
from scipy.special import entr, expit, logit
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

from sktransformer import OverparamTransformerClassifier
from sktransformer._paper.descent import Descent
from sktransformer.datasets import make_hierarchical_classification
from sktransformer.metrics import excess_log_loss, excess_risk

from .best_mixture import least_loss

# The columns of the results. A study fills those that it measures.
FIGURES = [
    "excess_risk",
    "excess_log_loss",
    "approximation",
    "optimisation",
    "gap",
    "rademacher",
    "n_in_use",
    "weights_per_row",
    "seconds",
    "noise",
    "outside_margin",
]
N_TEST_ROWS = 10_000  # their error in a risk is small beside the spread of the seeds
TEST_SEED = 2**31  # apart from the training seeds
NOISE = 0.25  # the generator's default
# The (smoothness, order) of each level, from the leaves up. Each model reads four columns.
MODELS = {
    "(0.5, 4)": ((0.5, 4),),
    "(1, 4)": ((1, 4),),
    "(0.5, 2) in (3, 2)": ((0.5, 2), (3, 2)),
    "(1, 2)": ((1, 2), (1, 2)),
    "(2, 2)": ((2, 2), (2, 2)),
}
USUAL = MODELS["(2, 2)"]
AS_STATED = {"init": "random", "standardize": False}  # no data inform the start


def sample(levels, n_rows, n_tokens, noise, seed):
    smoothness, order = zip(*levels, strict=True)
    problem = {"smoothness": smoothness, "order": order, "depth": len(levels), "noise": noise}
    return make_hierarchical_classification(
        n_rows, n_tokens=n_tokens, return_posterior=True, random_state=seed, **problem
    )


@cache
def held_out_rows(levels, n_tokens):
    """The test rows, and their log-odds at a noise of 1."""
    X, _, posterior = sample(levels, N_TEST_ROWS, n_tokens, 1.0, TEST_SEED)
    return X, logit(posterior)


def paper(seed, **parameters):
    return OverparamTransformerClassifier(
        preset="paper", token_dim=2, random_state=seed, **parameters
    )


def growing(n_rows, seed):
    """The paper's regime: the networks grow in number with n, and stay near their start."""
    return paper(seed, n_networks=n_rows // 2, radius=0.5, **AS_STATED)


def fit_and_measure(model, n_rows, seed, levels=USUAL, n_tokens=4, noise=NOISE):
    """Fit the model. Returns its figures and its training rows."""
    X, y, _ = sample(levels, n_rows, n_tokens, noise, seed)
    X_test, score = held_out_rows(levels, n_tokens)
    posterior = expit(score / noise)
    started = time.process_time()
    model.fit(X, y)
    figures = {"seconds": time.process_time() - started}
    figures["excess_risk"] = excess_risk(posterior, model.predict(X_test))
    if hasattr(model, "outer_weights_"):
        figures["excess_log_loss"] = excess_log_loss(posterior, model.decision_function(X_test))
        test_loss = figures["excess_log_loss"] + _bayes_loss(posterior)
        figures["gap"] = test_loss - log_loss(y, model.predict_proba(X))
        figures["n_in_use"] = np.count_nonzero(model.outer_weights_)
        n_weights = sum(array.size for array in model.network_weights(0).values())
        figures["weights_per_row"] = len(model.outer_weights_) * n_weights / n_rows
    return figures, (X, y)


def _bayes_loss(posterior):
    return np.mean(entr(posterior) + entr(1 - posterior))


def rate(variant, n_rows, seed):
    """Excess risk against n, for one posterior and for posteriors that sharpen with n."""
    condition, name = variant.split(": ")
    _, score = held_out_rows(MODELS[name], 2)
    score = np.abs(score)
    # The margin condition: only this fraction of the rows may have smaller log-odds than these.
    allowed = n_rows ** (-1 / 3)
    least_log_odds = np.log(n_rows) / 3
    noise = NOISE
    if condition == "margin":  # nearly the most noise that meets it
        noise = np.quantile(score, 0.9 * allowed) / least_log_odds
    seed += 10 * n_rows  # so that the samples of one curve are independent
    figures, _ = fit_and_measure(growing(n_rows, seed), n_rows, seed, MODELS[name], 2, noise)
    return figures | {"noise": noise, "outside_margin": np.mean(score / noise <= least_log_odds)}


def parts(name, value, seed):
    """The three parts of the paper's argument. With frozen networks, each can be computed."""
    settings = {"n_networks": 256, "beta": 6, "n_steps": 128, name: value}
    model = paper(seed, radius=0, **AS_STATED, **settings)
    figures, (X, y) = fit_and_measure(model, 500, seed)

    X_test, score = held_out_rows(USUAL, 4)
    posterior = expit(score / NOISE)
    best_test_loss = least_loss(model.network_outputs(X_test), posterior)
    figures["approximation"] = best_test_loss - _bayes_loss(posterior)

    outputs = model.network_outputs(X)
    best_training_loss = least_loss(outputs, y == model.classes_[1])
    figures["optimisation"] = max(log_loss(y, model.predict_proba(X)) - best_training_loss, 0)

    # The supremum of a linear function over the sub-simplex is at a corner: one network, or 0.
    signs = np.random.default_rng(seed).choice([-1.0, 1.0], (200, len(X)))
    figures["rademacher"] = np.maximum(signs @ outputs / len(X), 0).max(axis=1).mean()
    return figures


def tokens(variant, n_rows, seed):
    """Excess risk against n as irrelevant tokens are added: the bound's exponent ignores d l."""
    name, n_tokens = variant.split(": ")
    seed += 10 * n_rows
    neighbours = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [7, 21, 63]}, cv=3)
    model = growing(n_rows, seed) if name == "paper" else neighbours
    return fit_and_measure(model, n_rows, seed, n_tokens=int(n_tokens))[0]


def choices(name, value, seed):
    """One parameter at a time, with four networks."""
    return fit_and_measure(paper(seed, n_networks=4, **{name: value}), 500, seed)[0]


def cost(variant, n_tokens, seed):
    """The quickest step of a fit on 128 rows with one value in each token."""
    X = np.random.default_rng(seed).normal(size=(128, n_tokens, 1))
    seconds = []
    advance = Descent.advance

    def timed(*arguments):
        started = time.process_time()
        iterate = advance(*arguments)
        seconds.append(time.process_time() - started)
        return iterate

    model = paper(seed, n_networks=int(variant), n_steps=4).set_params(token_dim=1)
    with patch.object(Descent, "advance", timed):
        model.fit(X, X[:, 0, 0] > 0)
    return {"seconds": min(seconds[:-1])}  # the last step needs no gradient


_RATES = [f"{condition}: {name}" for condition, name in product(["general", "margin"], MODELS)]
_LENGTHS = [f"{name}: {count}" for name, count in product(["paper", "neighbours"], [2, 6, 18])]
_PARTS = {"n_networks": [16, 64, 256, 2048], "beta": [1, 3, 20, 100], "n_steps": [2, 8, 32, 512]}
_CHOICES = {"radius": [0.3, 1, 2, 5, 30], "attention": ["softmax"]}
STUDIES = {
    "rate": (list(product(_RATES, [250, 1000, 4000])), rate),
    "parts": ([(name, value) for name in _PARTS for value in _PARTS[name]], parts),
    "tokens": (list(product(_LENGTHS, [250, 700, 2000])), tokens),
    "choices": ([(name, value) for name in _CHOICES for value in _CHOICES[name]], choices),
    "cost": (list(product(["4", "16"], [64, 256])), cost),
}
