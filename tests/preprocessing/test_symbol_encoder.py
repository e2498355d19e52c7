import io
import pickle
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sktransformer.preprocessing import SymbolEncoder, TextEmbedder

FIXTURES = Path(__file__).parents[1] / "fixtures"
DNA = ["ACGT", "GGA", "", "TTACG"]


def assert_same(actual, expected):
    assert len(actual) == len(expected)
    for left, right in zip(actual, expected, strict=True):
        assert_array_equal(left, right, strict=True)


def test_one_unpadded_one_hot_array_per_row():
    encoder = SymbolEncoder()
    one_hot = np.eye(4, dtype=np.float32)
    expected = [one_hot[rows] for rows in ([0, 1, 2, 3], [2, 2, 0], [], [3, 3, 0, 1, 2])]
    assert_same(encoder.fit_transform(DNA), expected)
    assert (encoder.symbols_, encoder.token_dim_) == (list("ACGT"), 4)
    assert encoder.transform([]) == []


@pytest.mark.parametrize(
    "row", [" ac\tG t\r\n", b"acgt", list("a cgt"), (" A", "c ", "G", "T"), np.array(list("ACGT"))]
)
def test_case_white_space_and_row_type_do_not_matter(row):
    encoder = SymbolEncoder().fit(DNA)
    assert_same(encoder.transform([row]), encoder.transform(["ACGT"]))


def test_case_and_white_space_can_matter():
    assert SymbolEncoder(ignore_case=False).fit(["a A"]).symbols_ == ["A", "a"]
    assert SymbolEncoder(ignore_whitespace=False).fit(["a A"]).symbols_ == [" ", "A"]


def test_unseen_and_missing_symbols_are_zeros_that_keep_their_place():
    encoder = SymbolEncoder().fit(DNA)
    X = ["AN", ["A", None, "", "C", None], None, np.nan, "ß"]
    assert [row.sum(axis=1).tolist() for row in encoder.transform(X)] == [
        [1, 0], [1, 0, 0, 1], [], [], [0]
    ]  # fmt: skip
    assert encoder.tokenize(X) == [["A", "N"], ["A", None, None, "C"], [], [], ["SS"]]


def test_event_codes_and_padded_tables():
    encoder = SymbolEncoder().fit([["login", 404, "404"], [7]])
    assert encoder.symbols_ == [7, 404, "404", "LOGIN"]
    padded = np.array([[7, 404], [404, np.nan]])
    assert_same(encoder.transform(padded), encoder.transform([[7, 404], [404]]))


def test_a_large_alphabet_has_distinct_codes_of_bounded_width():
    encoder = SymbolEncoder(max_token_dim=64).fit([range(2000)])
    codes, unseen = encoder.transform([range(2000), [-1]])
    assert (codes.shape, codes.dtype) == ((2000, 64), np.float32)
    assert len(np.unique(codes, axis=0)) == 2000
    assert not unseen.any()


@pytest.mark.parametrize("library", ["numpy", "pandas", "polars"])
def test_containers(library):
    module = pytest.importorskip(library)
    letters = [list(row) for row in DNA]
    table = [list("ACG"), list("TTA")]
    if library == "numpy":
        columns = [np.array(DNA), np.array(DNA, "S"), np.array(DNA, object)[:, None]]
        wide = np.array(table)
    else:
        columns = [module.Series(rows) for rows in (DNA, letters, ["ACGT", "GGA", None, "TTACG"])]
        columns += [module.DataFrame({"dna": rows}) for rows in (DNA, letters)]
        wide = module.DataFrame({"a": ["A", "T"], "b": ["C", "T"], "c": ["G", "A"]})
    for X in columns:
        assert_same(SymbolEncoder().fit_transform(X), SymbolEncoder().fit_transform(DNA))
    assert_same(SymbolEncoder().fit_transform(wide), SymbolEncoder().fit_transform(table))


def test_in_cross_validation():
    rng = np.random.default_rng(0)
    X = ["".join(rng.choice(list("ACGT"), rng.integers(1, 9))) for _ in range(90)]
    first = FunctionTransformer(lambda rows: np.array([row[0] for row in rows]))
    model = make_pipeline(SymbolEncoder(), first, LogisticRegression())
    assert cross_val_score(model, X, [row[0] in "AT" for row in X], cv=3).min() == 1


@pytest.mark.parametrize(
    ("parameters", "X", "message"),
    [
        ({}, "ACGT", r"single string.*Pass \[X\]"),
        ({}, [1, 2, 3], "Row 0 of X is 1"),
        ({}, [{"A", "C"}], "set"),
        ({}, [[0.5, 1.0]], "holds 0.5"),
        ({}, [["ACGT"], ["GGA"]], "list of one string"),
        ({}, [b"\xff"], "not UTF-8"),
        ({}, ["", None], "no symbols"),
        ({}, csr_array(np.eye(2)), "csr_array"),
        ({}, np.zeros((2, 2, 2)), r"shape \(2, 2, 2\)"),
        ({"max_token_dim": 0}, DNA, "got max_token_dim=0"),
        ({"ignore_case": "no"}, DNA, "got ignore_case='no'"),
    ],
)
def test_bad_input_is_named_and_leaves_no_fit(parameters, X, message):
    encoder = SymbolEncoder().fit(DNA).set_params(**parameters)
    with pytest.raises((TypeError, ValueError), match=message):
        encoder.fit(X)
    with pytest.raises(NotFittedError):
        encoder.transform(DNA)


@pytest.mark.parametrize("library", ["pickle", "joblib", "skops"])
def test_saving(library):
    def round_trip(encoder):
        if library == "skops":
            skops = pytest.importorskip("skops.io")
            return skops.loads(skops.dumps(encoder), trusted=[SymbolEncoder])
        module, file = {"pickle": pickle, "joblib": joblib}[library], io.BytesIO()
        module.dump(encoder, file)
        file.seek(0)
        return module.load(file)

    X = [*DNA, [1, "1"]]
    encoder = SymbolEncoder().fit(X)
    assert_same(round_trip(encoder).transform(X), encoder.transform(X))
    encoder.format_version_ += 1
    with pytest.raises(ValueError, match=r"saved in format.*Upgrade"):
        round_trip(encoder)


def test_format_1_still_opens():
    """The fixture holds (encoder, X, output) triples. Never regenerate it; add another."""
    for encoder, X, expected in pickle.loads((FIXTURES / "symbol_encoder_1.pkl").read_bytes()):
        assert_allclose(np.concatenate(encoder.transform(X)), expected, atol=1e-6)


@pytest.mark.parametrize("cls", [SymbolEncoder, TextEmbedder])
def test_dask_tells_differently_fitted_transformers_apart(cls):
    """With equal tokens, a cluster would hand out one's results for the other's."""
    tokenize = pytest.importorskip("dask.base").tokenize
    assert tokenize(cls().fit(["a b"])) != tokenize(cls().fit(["x y z"]))
