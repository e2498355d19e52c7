"""Input that cannot be used gets an error that says what to do."""

import numpy as np
import pytest
from helpers import both_presets, make_table, small
from scipy import sparse

pytestmark = pytest.mark.filterwarnings("error")
Y = [0, 1, 0, 1]

UNUSABLE = {
    "infinity": (np.diag([1, 1, 1, np.inf]), "infinity.*in front"),
    "infinity in a list": ([np.full((4, 1), -np.inf)] * 4, "infinity"),
    "huge integer": ([[10**400] * 4] * 4, "too large"),
    "wide sparse array": (sparse.csr_array((4, 10**6)), "sparse.*TruncatedSVD"),
    "sentences": (["a b", "c", "d", "e"], "strings.*'a b'.*TextEmbedder.*SymbolEncoder"),
    "array of strings": (np.array(["ACGT"] * 4), "strings.*SymbolEncoder"),
    "strings with a gap": (np.array([None, "a", "b", "c"]), "strings"),
    "sequences of strings": (np.full((4, 4, 1), "a"), "strings, such as 'a'"),
    "complex": (np.eye(4) * 1j, "Complex"),
    "dates": (np.zeros((4, 4), "datetime64[D]"), "datetime64.*Convert"),
    "1-D": (np.ones(4), r"shape \(4,\).*reshape"),
    "4-D": (np.ones((4, 2, 2, 1)), r"shape \(4, 2, 2, 1\)"),
    "no rows": (np.ones((0, 4)), "0 sample"),
    "empty list": ([], r"shape \(0,\)"),
    "no columns": (np.ones((4, 0)), "0 feature"),
    "a missing row": ([None, *np.ones((3, 4, 1))], r"Each row of X must be an \(l, d\) array"),
    "tokens of two widths": ([np.ones((4, 1))] * 3 + [np.ones((2, 2))], "Row 3.*aeon"),
    "ragged tokens": ([[[1, 2], [3]]] * 4, "differ in size"),
}


@pytest.mark.parametrize("case", UNUSABLE)
def test_fit_and_predict_refuse(case):
    X, message = UNUSABLE[case]
    with pytest.raises((ValueError, TypeError), match=message):
        small().fit(X, Y)
    model = small(n_steps=1).fit(*make_table())
    with pytest.raises((ValueError, TypeError), match=message):
        model.predict(X)


@pytest.mark.parametrize(
    "X", [np.full((4, 2, 3), np.nan), np.ones((4, 0, 3)), [np.ones((0, 3))] * 4]
)
def test_fit_needs_a_token(X):
    with pytest.raises(ValueError, match=r"all padding|empty"):
        small().fit(X, Y)


@both_presets
@pytest.mark.parametrize("form", [np.asarray, list])
def test_swapped_axes_are_named(preset, form):
    X, y = make_table(n_columns=12)
    model = small(preset, n_steps=1).fit(X.reshape(-1, 4, 3), y)
    with pytest.raises(ValueError, match=r"\(n, l, d\).*sktime's \(n, d, l\), set channels_first"):
        model.predict(form(X.reshape(-1, 3, 4)))


@both_presets
def test_token_dim_must_match_the_input(preset):
    with pytest.raises(ValueError, match=r"13 feature.*token_dim=3"):
        small(preset, token_dim=3).fit(np.eye(4, 13), Y)
    with pytest.raises(ValueError, match=r"token_dim=3.*have 6 values"):
        small(preset, token_dim=3).fit(np.ones((4, 3, 6)), Y)


@pytest.mark.parametrize("token_dim", ["auto", 1, 2])
@pytest.mark.parametrize("width", [2, 6])
def test_two_dimensional_input_keeps_its_width(token_dim, width):
    model = small(n_steps=1, token_dim=token_dim).fit(*make_table())
    with pytest.raises(ValueError, match=rf"X has {width} features.*expecting 4"):
        model.predict(np.ones((3, width)))


def test_a_table_cannot_become_a_sequence():
    model = small(n_steps=1).fit(*make_table())
    for X in ([np.ones(4), np.ones(3)], np.ones((2, 5, 1))):
        with pytest.raises(ValueError, match="expecting 4 features"):
            model.predict(X)


def test_the_papers_encoding_refuses_a_long_series_at_once():
    X = np.random.default_rng(0).normal(size=(4, 5000))
    with pytest.raises(ValueError, match=r"GiB.*token_dim.*preset='practical'"):
        small("paper").fit(X, Y)
