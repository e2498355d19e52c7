"""When the labels are noise, held-out evidence says so, and new rows get no confident answer."""

import numpy as np
import pytest
from helpers import selecting, selecting_regressor

from sktransformer._families.registry import KINDS

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.filterwarnings("ignore:The fitted model gives every row")

CHANCE = np.log(2)
N_PEOPLE, N_COPIES = 40, 6


def copies(rng, *shape):
    """Noisy copies of each person's own values."""
    own = rng.normal(size=(N_PEOPLE, *shape)).repeat(N_COPIES, axis=0)
    return own + rng.normal(0, 0.05, own.shape)


def names(rng):
    return np.array([f"p{j}" for j in rng.integers(10**6, size=N_PEOPLE)]).repeat(N_COPIES)


def notes(rng):
    words = rng.choice([f"w{j}" for j in range(50)], (N_PEOPLE * N_COPIES, 5))
    return [" ".join([name, *own]) for name, own in zip(names(rng), words, strict=True)]


def dates(rng):
    return pd.Timestamp("2020-01-01") + pd.to_timedelta(400 * copies(rng), "D")


# Each gives rows that reveal the person, whose label is a coin toss.
INPUTS = {
    "numbers": lambda rng: copies(rng, 8),
    "levels": lambda rng: pd.DataFrame({"name": names(rng), "x": copies(rng)}),
    "dates": lambda rng: pd.DataFrame({"born": dates(rng), "x": copies(rng)}),
    "text": lambda rng: pd.DataFrame({"note": notes(rng), "x": copies(rng)}),
    "history": lambda rng: pd.DataFrame({"visits": copies(rng, 4).tolist(), "x": copies(rng)}),
    "series": lambda rng: copies(rng, 12, 1).cumsum(axis=1),
    "symbols": lambda rng: np.eye(4)[copies(rng, 12, 4).argmax(axis=2)],
}
READS = {"columns selected neighbours levels bins prototypes linear constant": "numbers"}
READS |= {
    "window shares winners shapelets intervals flat set": "series",
    "motif n-grams": "symbols",
}
INPUT_OF = {kind: name for kinds, name in READS.items() for kind in kinds.split()}
INPUT_OF |= {"set bins": "series", "events": "history", "phrases": "text"}


def assert_knows_nothing(model, X_new, margin=0.1):
    assert model.held_out_loss_ > CHANCE - margin
    assert model.predict_proba(X_new).max(axis=1).mean() < 0.7


def make_people(name, seed=0):
    rng, people = np.random.default_rng(seed), np.arange(N_PEOPLE).repeat(N_COPIES)
    return INPUTS[name](rng), rng.permutation(N_PEOPLE)[people] % 2, people, INPUTS[name](rng)


@pytest.mark.parametrize("name", INPUTS)
def test_with_every_type_of_column(name):
    X, y, people, X_new = make_people(name, seed=2)  # about one draw in 30 is predictable by luck
    weights = np.random.default_rng(0).lognormal(size=len(y))
    model = selecting(n_networks=8, time_feature=None).fit(X, y, weights, groups=people)
    assert_knows_nothing(model, X_new)


# "repeats" needs another kind, and "past" a time, for which test_past.py has the like.
@pytest.mark.parametrize("kind", [one.name for one in KINDS if one.name not in ("repeats", "past")])
def test_with_every_kind(kind):
    X, y, people, X_new = make_people(INPUT_OF[kind], seed=2)
    assert_knows_nothing(selecting(n_networks=4, kinds=[kind]).fit(X, y, groups=people), X_new)


@pytest.mark.parametrize("n_groups", [4, 8])
def test_with_few_groups(n_groups):
    """So few coin tosses may fall well by luck, so the mean over several draws counts."""
    losses = []
    for seed in range(4):
        X, _, people, X_new = make_people("numbers", seed)
        rows = people < n_groups
        model = selecting(n_networks=4).fit(X[rows], people[rows] % 2, groups=people[rows])
        losses.append(-model.predict_log_proba(X_new).mean())
    assert np.mean(losses) < CHANCE + 0.08


@pytest.mark.parametrize("kinds", ["auto", ["prototypes"], ["neighbours"]])
def test_equal_rows_are_held_out_together_without_groups(kinds):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 5)).repeat(3, axis=0), rng.normal(size=100).repeat(3)
    model = selecting_regressor(n_networks=6, kinds=kinds).fit(X, y + rng.normal(0, 0.01, 300))
    assert model.held_out_loss_ > 0.7  # the variance of y is 1
