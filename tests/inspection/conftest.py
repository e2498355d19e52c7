import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def histories():
    """Events in no order of time, of which an alarm decides the label. The first row has none."""
    rng, y, rows = np.random.default_rng(0), np.arange(160) % 2, []
    for number, label in enumerate(y):
        size = rng.integers(2, 6) * (number > 0)
        what = rng.permutation(["alarm"] * label + list(rng.choice(["call", "visit"], size)))
        days = np.datetime64("2024-01-01") + rng.permutation(300)[: len(what)]
        rows.append((rng.normal(), what.tolist(), days.tolist(), rng.random(len(what)).tolist()))
    return pd.DataFrame(rows, columns=["age", "what", "when", "amount"]), y
