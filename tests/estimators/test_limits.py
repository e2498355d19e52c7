"""Past a limit the refusal names a remedy, and below it memory is bounded."""

import sys
import tracemalloc

import numpy as np
import pytest
from helpers import make_table, run_python, small


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_refusals_and_long_rows_under_a_cap_on_memory():
    code = """
        import resource
        import numpy as np, pytest
        from helpers import make_sequences, make_table, small, small_regressor

        X, y = make_table(24_000)
        rows, labels = make_sequences()
        model = small(engine="numpy", n_steps=2).fit(rows, labels)
        in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + (1 << 29),) * 2)

        wide, codes = np.zeros((20, 20_000)) + y[:20, None], np.arange(24_000)[:, None] // 3
        for settings, data, message in [
            ({}, (X, np.arange(24_000) // 2), "12000 classes.*Merge"),
            ({}, (X[:9], np.eye(9, 6000)), "6000 columns.*Fit a model for each"),
            ({"n_steps": 10**12}, (X, y), "n_steps.*from 1 to"),
            ({"n_networks": 10**9}, (X, y), "n_networks.*from 1 to"),
            ({"n_networks": 10**6}, (X, y), "GiB.*Lower n_networks"),
            ({"d_model": 10**5}, (X, y), "GiB.*d_model"),
            ({"preset": "paper", "n_networks": 10**5}, (X, y), "GiB.*Lower n_networks"),
            ({"preset": "paper"}, (wide, y[:20]), "GiB.*token_dim"),
            ({"preset": "paper", "categorical_features": [0]}, (codes, y), "8000 levels.*Use"),
        ]:
            with pytest.raises(ValueError, match=message):
                small(engine="numpy", **settings).fit(*data)
        with pytest.raises(ValueError, match="6000 columns"):
            small_regressor().partial_fit(X[:9], np.eye(9, 6000))
        assert model.predict([np.full((50_000, 3), 2.0)]) == [1]
    """
    run_python(code)


@pytest.mark.parametrize("engine", ["auto", "numpy"])
@pytest.mark.parametrize("as_list", [False, True])
def test_predicting_many_rows_of_many_classes_takes_bounded_memory(engine, as_list):
    X, y = make_table(1000, n_columns=2)[0], np.arange(1000) // 2
    model = small(n_networks=1, n_steps=1, engine=engine).fit(X[:, None], y.astype(str))
    many = np.tile(X, (20, 1))[:, None]
    many = list(many) if as_list else many
    model.predict(many[:1])
    tracemalloc.start()
    model.predict(many)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6  # their scores alone would take 80 MB
