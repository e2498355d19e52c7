"""What each of the theory studies fits: the problem, the networks, and the value that varies."""

from dataclasses import dataclass, field
from itertools import product

# The posterior reads the first two tokens. The Bayes classifier errs on about 18% of the rows.
PROBLEM = dict(n_tokens=4, token_dim=2, smoothness=2, order=2, depth=2, noise=0.25, problem_seed=0)
NETWORKS = {
    "paper": dict(n_networks=4, n_layers=1, n_heads=2, d_key=4, d_ff=16, d_readout=16),
    "practical": dict(n_networks=4, n_layers=1, n_heads=2, d_model=16, d_ff=32, d_readout=16),
}
PRESETS = list(NETWORKS)


@dataclass(frozen=True)
class Trial:
    """One point of one curve."""

    model: str  # a preset, "neighbours", "mlp", or "defaults" for the paper preset's own sizes
    variant: str  # tells apart one model's curves within a study
    value: float  # the position on the curve
    n_rows: int
    problem: dict = field(default_factory=dict)  # changes to PROBLEM
    parameters: dict = field(default_factory=dict)  # changes to NETWORKS[model]


def n_steps(trial):
    """A full-batch step sees every row; mini-batch steps have to grow in number with the rows."""
    return 200 if trial.model == "paper" else max(300, trial.n_rows // 2)


def rate():
    """Excess risk against n. Noise-free labels satisfy the margin condition."""
    noises = {"general": PROBLEM["noise"], "margin": 0}
    for preset, variant, n_rows in product(PRESETS, noises, [125, 250, 500, 1000, 2000, 4000]):
        yield Trial(preset, variant, n_rows, n_rows, problem={"noise": noises[variant]})


def tokens():
    """Excess risk against n as irrelevant tokens are added: the bound's exponent ignores d l."""
    models = [*PRESETS, "neighbours", "mlp"]
    for model, n_tokens, n_rows in product(models, [2, 4, 8, 16], [125, 250, 500]):
        yield Trial(model, str(n_tokens), n_rows, n_rows, problem={"n_tokens": n_tokens})


def networks():
    """Test error as K grows, until there are over a thousand parameters to a row."""
    for preset, n_networks in product(PRESETS, [1, 2, 4, 16, 64]):
        yield Trial(preset, "n_networks", n_networks, 100, parameters={"n_networks": n_networks})


def regime():
    """The paper's own regime, with the preset's sizes and steps: w chooses among many networks."""
    for radius, n_networks in product([0, 0.5, 30], [16, 64, 256, 1024, 4096, 16384]):
        if radius <= 2 or n_networks <= 1024:
            parameters = {"n_networks": n_networks, "radius": radius}
            yield Trial("defaults", str(radius), n_networks, 500, parameters=parameters)


def regression():
    """The regressor's squared L2 distance from the true function, which is the posterior."""
    for preset, n_rows in product(PRESETS, [125, 250, 500, 1000, 2000, 4000]):
        yield Trial(preset, "regression", n_rows, n_rows)


def constraints():
    """The truncation level and the ball's radius. beta must be positive, so it starts near 0."""
    values = {"beta": [0.01, 0.3, 1, 3, 10, 100], "radius": [0, 0.1, 0.3, 1, 3, 30]}
    for preset, name in product(PRESETS, values):
        for value in values[name]:
            yield Trial(preset, name, value, 500, parameters={name: value})


def attention():
    """Hard-max against softmax."""
    for preset, kind, n_rows in product(PRESETS, ["hardmax", "softmax"], [125, 500, 2000]):
        yield Trial(preset, kind, n_rows, n_rows, parameters={"attention": kind})


STUDIES = {
    study.__name__: study
    for study in (rate, tokens, regime, networks, constraints, attention, regression)
}
