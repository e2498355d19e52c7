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

# The columns of the results. A study fills those that it measures.
FIGURES = [
    "excess_risk",
    "excess_log_loss",
    "gap",
    "n_in_use",
    "seconds",
    "noise",
    "outside_margin",
    "rademacher_one",
    "rademacher_mixture",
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
# The variants of `regime`, whose networks stay at or near their start.
FROZEN = {
    "radius 0": {"radius": 0},
    "radius 0, random start": {"radius": 0, "init": "random"},
    "radius 0.5": {"radius": 0.5},
}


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
    """The estimator as stated, whose width, radius and steps grow with n."""
    growth = n_rows / 500
    sizes = {"n_heads": 1, "d_ff": 8, "d_readout": max(round(8 * growth ** (1 / 2)), 8)}
    training = {"n_steps": round(60 * growth ** (1 / 3)), "radius": 3 * growth ** (1 / 4)}
    return paper(seed, n_networks=2, init="random", standardize=False, **sizes, **training)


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
        least_loss = np.mean(entr(posterior) + entr(1 - posterior))
        test_loss = figures["excess_log_loss"] + least_loss
        figures["gap"] = test_loss - log_loss(y, model.predict_proba(X))
        figures["n_in_use"] = np.count_nonzero(model.outer_weights_)
    return figures, X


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


def regime(variant, n_networks, seed):
    """The paper's own regime, at the preset's defaults: w chooses among many networks."""
    model = paper(seed, n_networks=n_networks, **FROZEN[variant])
    figures, X = fit_and_measure(model, 500, seed)
    if FROZEN[variant]["radius"] == 0:
        # The supremum of a linear function over the sub-simplex is at a corner: one network, or 0.
        signs = np.random.default_rng(seed).choice([-1.0, 1.0], (200, len(X)))
        correlations = np.maximum(signs @ model.network_outputs(X) / len(X), 0)
        figures["rademacher_one"] = correlations.mean()
        figures["rademacher_mixture"] = correlations.max(axis=1).mean()
    return figures


def capacity(variant, radius, seed):
    """A lower bound on the Rademacher complexity of one network that may move within its ball."""
    X, _, _ = sample(USUAL, 500, 4, NOISE, seed)
    rng = np.random.default_rng(seed)
    correlations = []
    for signs in rng.choice([-1, 1], (3, len(X))):
        model = paper(seed, n_networks=1, radius=radius, n_steps=500).fit(X, signs)
        correlations.append(np.mean(signs * model.network_outputs(X)[:, 0]))
    return {"rademacher_one": np.mean(correlations)}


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
_CHOICES = {"beta": [0.3, 1, 3, 100], "radius": [0.3, 1, 2, 5, 30], "attention": ["softmax"]}
STUDIES = {
    "rate": (list(product(_RATES, [500, 2000, 8000, 32_000])), rate),
    "regime": ([*product(FROZEN, [16, 256, 1024, 4096]), ("radius 0", 16_384)], regime),
    "capacity": ([("one network", 30)], capacity),
    "tokens": (list(product(_LENGTHS, [500, 1400, 4000])), tokens),
    "choices": ([(name, value) for name in _CHOICES for value in _CHOICES[name]], choices),
    "cost": (list(product(["4", "16"], [64, 256])), cost),
}
