"""How often the regressor's intervals cover new rows, on seeded synthetic data.

    python -m benchmarks.studies.coverage

It rewrites the table in doc/benchmarks.md. Each cell pools several draws, fewer for large sets.
"""

import warnings

import numpy as np

from sktransformer import OverparamTransformerRegressor

from ..reports.markdown_table import markdown_table
from ..reports.pages import fill_tables, rewrite_page

COVERAGE = 0.9
DRAWS = {30: 20, 300: 5, 3000: 1}  # by the number of training rows
TEST_ROWS = 2000
N_GROUPS = 10  # in training


def draw(case, n_rows, n_groups, rng):
    """X, y and the further arguments of ``fit``."""
    X = rng.normal(size=(n_rows, 4))
    signal = X[:, 0] + np.sin(2 * X[:, 1])
    noise = rng.normal(size=n_rows)
    if case == "skew":
        return X, signal + np.exp(noise), {}
    if case == "counts":
        return X, rng.poisson(np.exp(1 + signal / 2)), {}
    if case == "weights":
        return X, signal + noise, {"sample_weight": rng.lognormal(size=n_rows)}
    if case == "ten groups":
        groups = np.arange(n_rows) % n_groups
        return X, signal + noise / 2 + rng.normal(size=n_groups)[groups], {"groups": groups}
    return X, signal + noise, {}


def measure(case, n_rows):
    """The coverage in percent, and in how many draws the rows could not support an interval."""
    shares = []
    for seed in range(DRAWS[n_rows]):
        rng = np.random.default_rng(seed)
        X, y, arguments = draw(case, n_rows, N_GROUPS, rng)
        loss = "poisson" if case == "counts" else "squared_error"
        model = OverparamTransformerRegressor(loss=loss, random_state=seed).fit(X, y, **arguments)
        X, y, _ = draw(case, TEST_ROWS, TEST_ROWS, rng)
        try:
            low, high = model.predict_interval(X, COVERAGE).T
        except ValueError:
            continue
        shares.append(np.mean((low <= y) & (y <= high)))
    n_refused = DRAWS[n_rows] - len(shares)
    return f"{100 * np.mean(shares):.1f}" + (f" ({n_refused} refused)" if n_refused else "")


def main():
    warnings.simplefilter("ignore", UserWarning)
    cases = ["plain", "skew", "counts", "weights", "ten groups"]
    rows = [[case, *(measure(case, n_rows) for n_rows in DRAWS)] for case in cases]
    header = ["noise", *(f"{n_rows:,} rows (draws: {count})" for n_rows, count in DRAWS.items())]
    table = markdown_table(header, rows)
    print(table)
    rewrite_page("benchmarks.md", lambda text: fill_tables(text, {"coverage": table}.get))


if __name__ == "__main__":
    main()
