"""What every type of column must do, and what it takes to add one."""

from dataclasses import dataclass

import numpy as np
import pytest
from helpers import N, Y, beside_a_number, small
from numpy.testing import assert_allclose

from sktransformer._base import fitted_model
from sktransformer._columns.base import Column
from sktransformer._columns.registry import COLUMN_TYPES

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.filterwarnings("error")

EXAMPLES = {
    "numeric": N / 2,
    "datetime": pd.date_range("2024-01-01", periods=len(N), freq="31h"),
    "sequence": [[i, i + 2.5] for i in N],
    "ignored": [None] * len(N),
    "text": [f"the crew of flight {i} was late" for i in N],
    "categorical": np.array(["north", "south", "west"])[N % 3],
}


def read(X, preset="practical"):
    """The fitted model's transform, and X as it reads it."""
    transform = fitted_model(small(preset, n_steps=1).fit(X, Y)).transform
    return transform, transform.read(X, "the model")


@pytest.mark.parametrize("preset", ["practical", "paper"])
@pytest.mark.parametrize("column_type", COLUMN_TYPES)
def test_each_type_is_recognised_and_names_each_of_its_values(column_type, preset):
    X = beside_a_number(EXAMPLES[column_type.kind]).assign(town=np.where(Y, "Oslo", "Rome"))
    _, reader = read(X, preset)
    column, cells = reader.cells(slice(None))[1]
    assert type(column) is column_type
    assert column.values(cells).shape == (len(X), column.width)
    assert len(column.value_names("odd")) == column.width


@dataclass(frozen=True)
class PercentColumn(Column):
    kind = "percent"

    @classmethod
    def recognises(cls, training):
        cells = training.cells
        return training.sort == "string" and all(cell.endswith("%") for cell in cells.objects)

    def values(self, cells):
        return np.array([[float(cell[:-1]) / 100] for cell in cells.objects])


def test_a_new_type_needs_only_its_class_and_the_registry(monkeypatch):
    types = (PercentColumn, *COLUMN_TYPES)
    monkeypatch.setattr("sktransformer._data.column_types.COLUMN_TYPES", types)
    X = beside_a_number([f"{i}%" for i in N]).assign(events=[[f"{i}%", "5%"] for i in N])
    transform, reader = read(X)
    assert transform.layout.kinds == ["numeric", "percent", "sequence"]
    assert_allclose(reader.take(slice(None)).as_table()[:, 1], N / 100)
    assert_allclose(reader.events([2], slice(7, 8)).values, [[0.07], [0.05]])
