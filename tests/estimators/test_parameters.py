"""Parameters out of range, pairs that conflict, and values that must take effect."""

import numpy as np
import pytest
from helpers import assert_same_model, both_presets, make_sequences, make_table, small
from sklearn.base import clone

from sktransformer import OverparamTransformerClassifier

pytestmark = pytest.mark.filterwarnings("error")

COUNTS = "n_networks n_steps token_dim n_layers n_heads d_model d_key d_ff d_readout batch_size"
INVALID = {
    **{name: [0, -1, 2.0, True, None] for name in COUNTS.split()},
    **{name: [0, -1.0, np.nan, np.inf, None] for name in ("beta", "init_scale", "learning_rate")},
    **{name: [1, None] for name in ("layer_norm", "standardize", "early_stopping", "warm_start")},
    **{name: [None, 0] for name in ("encoding", "readout", "solver", "engine")},
    "structure": ["series", None],
    "channels_first": [1, None],
    "categorical_features": [3, "auto"],
    "text_features": [3, "from_dtype"],
    "text_embedder": ["Xenova/all-MiniLM-L6-v2"],
    "max_time": [0, np.inf],
    "preset": ["auto", "Paper"],
    "kinds": [[], [1], None],
    "store_rows": [None, 1],
    "monotonic_cst": [1, [0, 2], {"a": "up"}],
    "oob_score": [None, 1],
    "init": [None, "zeros"],
    "time_feature": [1.5, ["day"]],
    "series_features": [3, "shop"],
    "horizon": [0, 2.0, None],
    "attention": ["auto", "none"],
    "radius": [-1, np.nan, None],
    "class_weight": [[1, 2], 1.0],
    "n_jobs": [0, 1.5],
    "random_state": [-1, 2**32, 0.5],
    "verbose": [-1, None],
}


@pytest.mark.parametrize("name", OverparamTransformerClassifier().get_params())
def test_an_invalid_value_is_named(name):
    words = [] if name == "time_feature" else ["nonsense"]  # any string may name a column
    for value in [*INVALID[name], *words, np.array([[1, 2]])]:
        model = small().set_params(**{name: value})
        with pytest.raises(ValueError, match=f"'{name}' parameter must be") as error:
            model.fit(*make_table())
        assert f"{name}={value!r}" in str(error.value)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"solver": "pgd", "batch_size": 8}, "batch_size=8.*solver='pgd'"),
        ({"preset": "paper", "batch_size": 8}, "batch_size=8.*preset='paper'"),
        ({"d_model": 10, "n_heads": 4}, "d_model=10.*n_heads=4"),
        ({"preset": "paper", "d_model": 4}, "d_model=4.*encoding='fixed'"),
        ({"encoding": "fixed", "d_model": 4}, "d_model=4.*encoding='fixed'"),
        ({"n_networks": 10**6}, "n_networks=1000000.*memory"),
        ({"n_steps": 10**12}, "from 1 to 100000000; got n_steps"),
        ({"structure": "table", "token_dim": 2}, "token_dim=2.*structure='table'"),
        ({"d_model": 10**5}, "memory.*d_model"),
        ({"beta": lambda n: -n}, r"beta\(90\) returned -90"),
        ({"beta": lambda n: None}, r"beta\(90\) returned None"),
    ],
)
def test_a_conflict_is_named(params, message):
    with pytest.raises(ValueError, match=message):
        small(**params).fit(*make_table())


@both_presets
@pytest.mark.parametrize(
    "params",
    [
        {"n_layers": 3, "n_heads": 3, "d_model": 48, "d_key": 5, "d_ff": 7, "d_readout": 9},
        {"attention": "softmax", "readout": "mean", "layer_norm": True},
        {"readout": "max", "layer_norm": False},
        {"d_model": 35},
        {"n_heads": 5},
        *({"encoding": encoding} for encoding in ("fixed", "linear", "window", "bins")),
    ],
    ids=lambda params: "-".join(map(str, params.values())),
)
def test_a_value_holds_for_every_network(preset, params):
    rows, y = make_sequences()
    model = small(preset, n_networks=4, n_steps=25, radius=30, **params).fit(rows, y)
    for architecture in model.architectures_:
        assert {name: architecture[name] for name in params} == params
    assert model.radius_.tolist() == [30] * 4
    assert model.score(rows, y) > 0.9


@pytest.mark.parametrize(("preset", "solver"), [("paper", "adam"), ("practical", "pgd")])
def test_each_preset_works_with_the_other_solver(preset, solver):
    X, y = make_table()
    model = small(preset, solver=solver).fit(X, y)
    assert hasattr(model, "outer_weights_path_") == (solver == "pgd")
    assert model.score(X, y) > 0.9


def test_numpy_scalars_mean_what_python_numbers_do():
    plain = {"n_networks": 2, "n_steps": 20, "beta": 2.0, "d_ff": 100, "layer_norm": True}
    scalars = {name: np.array(value)[()] for name, value in plain.items()} | {"d_ff": np.int8(100)}
    X, y = make_table()
    assert_same_model(small(**scalars).fit(X, y), small(**plain).fit(X, y))


def test_beta_comes_from_the_total_weight():
    X, y = make_table()
    assert small("paper").fit(X, y).beta_ == pytest.approx(np.log(90))
    assert small(beta=np.sqrt).fit(X, y, np.full(90, 10)).beta_ == pytest.approx(30)
    assert small(beta=np.sqrt).fit(X, y, np.full(90, 1 / 90)).beta_ == pytest.approx(90**0.5)


def test_a_subclass_may_narrow_the_parameters():
    class Small(OverparamTransformerClassifier):
        def __init__(self, n_steps=30):
            super().__init__(2, n_steps=n_steps, random_state=0)

    X, y = make_table()
    assert_same_model(clone(Small(40)).fit(X, y), small(kinds="auto").fit(X, y))
