"""Which rows are held out together, and which may inform them."""

import numpy as np
import pytest
from helpers import small, small_regressor

from sktransformer._selection import select


@pytest.fixture
def splits_of(monkeypatch):
    """A function from an estimator and the arguments of ``fit`` to that fit's splits."""

    class Planned(Exception):
        pass

    def stop(problem, splits, recipes):
        raise Planned(splits)

    def splits_of(model, *arguments, **keywords):
        with pytest.raises(Planned) as planned:
            model.fit(*arguments, **keywords)
        return planned.value.args[0]

    monkeypatch.setattr(select, "trainer", stop)
    return splits_of


def assert_never_parted(splits, units):
    """``units`` has a number for each row of X."""
    assert splits.held_out.n_rows
    for split in splits.trained:
        assert not set(units[split.train.sources]) & set(units[split.held_out.sources])


@pytest.mark.parametrize(
    ("n_rows", "n_networks", "n_held_out"), [(200, 2, 200), (8000, 2, 1000), (8000, 16, 4000)]
)
def test_each_held_out_row_is_in_one_split(splits_of, n_rows, n_networks, n_held_out):
    X = np.random.default_rng(0).normal(size=(n_rows, 6))
    splits = splits_of(small(n_networks=n_networks), X, X[:, 0] > 1)
    places = np.concatenate([split.places for split in splits.trained])
    assert sorted(places) == list(range(splits.held_out.n_rows))
    assert splits.held_out.n_rows == pytest.approx(n_held_out, rel=0.01)
    for split in splits.trained:  # stratified
        assert split.held_out.targets.mean() == pytest.approx(np.mean(X[:, 0] > 1), abs=0.02)


@pytest.mark.parametrize(
    "change", ["none", "row number", "date", "id and copy number", "text", "noise", "levels"]
)
def test_copies_and_near_copies_are_never_parted(splits_of, change):
    pd, rng = pytest.importorskip("pandas"), np.random.default_rng(0)
    originals = rng.permutation(np.arange(200).repeat(3))
    X = pd.DataFrame(rng.normal(size=(200, 6))[originals]).add_prefix("x")
    X = {
        "none": X,
        "row number": X.assign(number=np.arange(600)),
        "date": X.assign(loaded=pd.date_range("2020-01-01", periods=600, freq="h")),
        "id and copy number": X.assign(id=rng.integers(10**6, size=600), copy=np.arange(600) % 3),
        "text": pd.DataFrame(
            {"id": rng.random(600), "note": [f"a note on case {j} of all" for j in originals]}
        ),
        "noise": X + rng.normal(0, 0.01, X.shape),
        "levels": (2 * X).round().astype(str).assign(number=np.arange(600)),
    }[change]
    assert_never_parted(splits_of(small(), X, originals % 2), originals)


@pytest.mark.parametrize("n_columns", [3, 30])
def test_independent_rows_are_not_taken_for_copies(splits_of, n_columns):
    X = np.random.default_rng(0).normal(size=(1000, n_columns))
    units = splits_of(small(), X, X[:, 0] > 0).final.train.units
    assert len(np.unique(units)) > 950


@pytest.mark.parametrize("has_classes", [False, True])
@pytest.mark.parametrize("is_aggregated", [False, True])
def test_a_whole_weight_is_one_observation(splits_of, has_classes, is_aggregated):
    """Of a discrete table, whose equal rows are dealt apart."""
    rng = np.random.default_rng(0)
    X = rng.integers(4, size=(800, 4))
    X = np.unique(X, axis=0) if is_aggregated else X
    y, days = rng.random(len(X)), rng.integers(30, 366, size=len(X))
    model, y = (small(), y > 0.5) if has_classes else (small_regressor(), y)
    train = splits_of(model, X, y, days).final.train
    assert train.n_rows <= len(X)
    assert train.copies.max() == 1


def test_repeated_measures_with_targets_of_their_own_are_no_copies(splits_of):
    rng, shops = np.random.default_rng(0), np.arange(100).repeat(6)
    X = np.c_[rng.normal(size=(100, 2))[shops], rng.normal(size=(600, 2))]
    assert len(np.unique(splits_of(small(), X, X[:, 3] > 0).final.train.units)) > 550


def test_a_row_of_a_rare_class_does_not_open_its_group(splits_of):
    rng, groups = np.random.default_rng(0), np.arange(12).repeat(20)
    y = np.append(2, groups[1:] % 2)
    splits = splits_of(small(), rng.normal(size=(240, 3)), y, groups=groups)
    assert_never_parted(splits, np.where(y == 2, -1, groups))


def test_by_time_only_earlier_rows_inform(splits_of):
    rng = np.random.default_rng(0)
    X = np.c_[rng.permutation(200) // 2, rng.normal(size=200)]
    splits = splits_of(small(time_feature=0), X, X[:, 1] > 0)
    (split,) = splits.trained
    assert X[split.train.sources, 0].max() < X[split.held_out.sources, 0].min() == 75
    assert splits.final.train.n_rows == 200


def test_held_out_rows_are_fewer_when_outputs_are_many(splits_of):
    X = np.random.default_rng(0).normal(size=(4000, 2))
    splits = splits_of(small(n_networks=16), X, np.arange(4000) % 400)
    assert splits.held_out.n_rows == 1000
    assert all(200 < split.held_out.n_rows < 300 for split in splits.trained)
