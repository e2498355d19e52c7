"""Fitting on a Dask cluster of real processes, which these tests start on loopback."""

import os
import time
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_array_equal
from sklearn.model_selection import cross_val_predict

from sktransformer import OverparamTransformerClassifier
from sktransformer._paper import full_batch
from sktransformer._runtime import cluster as cluster_module
from sktransformer._selection import cross_fitting

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow

N_NETWORKS = 6
PATIENCE = 60  # seconds; only a failing test waits this long
X = np.random.default_rng(0).normal(size=(120, 4, 2))
Y = X[:, :, 0].sum(axis=1) > 0


def fit(**parameters):
    return classifier(**parameters).fit(X, Y)


def classifier(**parameters):
    settings = {
        "n_steps": 20,
        "engine": "numpy",
        "random_state": 0,
        "kinds": ["flat"],
    } | parameters
    return OverparamTransformerClassifier(N_NETWORKS, **settings)


def assert_same_model(actual, expected):
    assert np.ptp(expected.decision_function(X)) > 0
    assert_array_equal(actual.outer_weights_, expected.outer_weights_)
    assert_array_equal(actual.loss_curve_, expected.loss_curve_)
    for k in range(len(expected.outer_weights_)):
        for name, weights in expected.network_weights(k).items():
            assert_array_equal(actual.network_weights(k)[name], weights)
    assert_array_equal(actual.decision_function(X), expected.decision_function(X))


@contextmanager
def local_cluster(n_workers, processes=True):
    cluster = distributed.LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        processes=processes,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as client:
        yield client


@pytest.fixture
def on_cluster(client):
    client.wait_for_workers(2, timeout=PATIENCE)  # a killed worker is replaced
    return partial(parallel_config, backend="dask", client=client)


class Start(NamedTuple):
    """A task began. Workers record this as the name of a file in a log folder."""

    process: int
    copy: int  # which of the copies of the data that this process has seen
    network: int


_copies = []  # in each process; kept alive, so that no two share an identity


def record(log, data, network):
    values = getattr(data, "final", data).train.rows.main.values
    if not any(values is copy for copy in _copies):
        _copies.append(values)
    copy = [values is copy for copy in _copies].index(True)
    (log / f"{os.getpid()}_{copy}_{network}_{time.monotonic_ns()}").touch()


def starts(log):
    return [Start(*map(int, path.name.split("_")[:3])) for path in log.iterdir()]


def recorded(task, log, data, *arguments):
    record(log, data, -1)
    return task(data, *arguments)


def train_on_both_workers(train, log, data, progress, recipe, split, job, *arguments):
    """Hold up one task until the other worker has had one, however quick the tasks are."""
    record(log, data, network := job.progress_index)
    deadline = time.monotonic() + PATIENCE
    while network == N_NETWORKS - 2 and time.monotonic() < deadline:
        if len({start.process for start in starts(log)}) > 1:
            break
        time.sleep(0.01)
    return train(data, progress, recipe, split, job, *arguments)


def train_or_die(train, log, doomed, data, progress, recipe, split, job, *arguments):
    """The first attempt at a doomed network ends its worker, with no chance to clean up."""
    record(log, data, network := job.progress_index)
    if network in doomed and [start.network for start in starts(log)].count(network) == 1:
        distributed.get_worker()  # raises in the process that runs the tests
        os._exit(1)
    return train(data, progress, recipe, split, job, *arguments)


def test_adam_trains_on_the_workers_and_sends_each_the_data_once(
    client, on_cluster, monkeypatch, tmp_path
):
    local = fit()
    task = partial(train_on_both_workers, cross_fitting._make_network, tmp_path)
    monkeypatch.setattr(cross_fitting, "_make_network", task)
    with on_cluster():
        assert_same_model(fit(), local)
    log = starts(tmp_path)
    assert sorted(start.network for start in log) == list(range(N_NETWORKS))
    assert {start.process for start in log} == set(client.run(os.getpid).values())
    assert len({(start.process, start.copy) for start in log}) == 2


def test_pgd_takes_its_gradients_on_the_workers(client, on_cluster, monkeypatch, tmp_path):
    monkeypatch.setattr(full_batch, "BLOCK_TOKENS", 20)  # so that workers share out the rows
    local = fit(preset="paper", kinds="auto", n_steps=3)
    monkeypatch.setattr(
        full_batch, "_gradients", partial(recorded, full_batch._gradients, tmp_path)
    )
    with on_cluster():
        remote = fit(preset="paper", kinds="auto", n_steps=3)
    assert_same_model(remote, local)
    assert_array_equal(remote.outer_weights_path_, local.outer_weights_path_)
    processes = {start.process for start in starts(tmp_path)}
    assert processes
    assert processes <= set(client.run(os.getpid).values())


def test_fits_inside_cross_validation_share_the_cluster(on_cluster):
    predict = partial(cross_val_predict, classifier(), X, Y, cv=2, method="decision_function")
    with on_cluster():
        remote = predict()
    assert_array_equal(remote, predict())


def fail(*_):
    raise ArithmeticError("raised on a worker")


def n_fetched():
    return sum(len(data) for _, data in cluster_module._fetched.values())


def test_an_error_reaches_the_caller_and_leaves_no_data_behind(client, on_cluster, monkeypatch):
    monkeypatch.setattr(cross_fitting, "_make_network", fail)
    with on_cluster(), pytest.raises(ArithmeticError, match="raised on a worker"):
        fit()
    assert not client.list_datasets()
    assert not any(client.run(n_fetched).values())


@pytest.mark.slow
def test_the_task_of_a_killed_worker_is_run_again(on_cluster, monkeypatch, tmp_path):
    # Network 0 dies at the start, and network 3 among others, finished and waiting.
    local, doomed = fit(encoding="linear"), {0, 3}
    task = partial(train_or_die, cross_fitting._make_network, tmp_path, doomed)
    monkeypatch.setattr(cross_fitting, "_make_network", task)
    with on_cluster():
        assert_same_model(fit(encoding="linear"), local)
    for network in doomed:
        assert len({start.process for start in starts(tmp_path) if start.network == network}) > 1


def in_a_worker(task, *arguments):
    distributed.get_worker()  # raises anywhere else
    return task(*arguments)


def test_a_cluster_of_one_core_still_does_the_training(monkeypatch):
    local = fit()
    monkeypatch.setattr(
        cross_fitting, "_make_network", partial(in_a_worker, cross_fitting._make_network)
    )
    with (
        local_cluster(1, processes=False) as client,
        parallel_config(backend="dask", client=client),
    ):
        assert_same_model(fit(), local)
