"""Forecasts of a panel's test part: seasonal naive, and LightGBM on hand-made lags."""

import numpy as np
import pandas as pd

N_LAGS = 12
N_SEASONS = 4
N_EXAMPLES = 150_000  # pairs of a training row and a distance


def seasonal_naive(panel):
    """The latest value at the same place in the season; failing that, the latest of all."""
    past = panel.wide(panel.train)
    repeated = past.groupby(np.arange(len(past)) % panel.season).ffill()
    filled = repeated.fillna(past.ffill()).fillna(panel.train["target"].mean())
    return filled.to_numpy()[_places(panel, past, panel.test)]


def lightgbm(panel):
    """One direct model for all distances, relative to each series' recent level and spread."""
    from lightgbm import LGBMRegressor

    past = panel.wide(panel.train)
    rng = np.random.default_rng(0)
    both = pd.concat([panel.train, panel.test], ignore_index=True)
    drawn = rng.integers(len(panel.train), size=N_EXAMPLES)
    rows = pd.concat([both.iloc[drawn], panel.test], ignore_index=True)
    steps, series = _places(panel, past, rows)
    origins = steps - rng.integers(1, panel.horizon + 1, len(rows))
    is_test = np.arange(len(rows)) >= N_EXAMPLES
    origins[is_test] = past.index.get_loc(panel.train["date"].max())

    features, level, spread = _features(panel, past, rows, steps, series, origins)
    relative = (rows["target"] - level) / spread
    is_train = ~is_test & relative.notna()
    model = LGBMRegressor(
        n_estimators=400,
        learning_rate=0.03,
        min_child_samples=100,
        colsample_bytree=0.7,
        n_jobs=1,
        verbose=-1,
    )
    model.fit(features[is_train], relative[is_train])
    forecasts = level[is_test] + spread[is_test] * model.predict(features[is_test])
    return np.nan_to_num(forecasts, nan=panel.train["target"].mean())


def _places(panel, past, rows):
    """The step and the series of each row, as places in ``past``."""
    return past.index.get_indexer(rows["date"]), past.columns.get_indexer(panel.names(rows))


def _features(panel, past, rows, steps, series, origins):
    def at(table, places):
        return np.where(places >= 0, table.to_numpy()[places.clip(0), series], np.nan)

    window = max(panel.season, N_LAGS)
    level = at(past.rolling(window, min_periods=1).mean().ffill(), origins)
    spread = at(past.rolling(2 * window, min_periods=2).std().ffill(), origins)
    spread = np.fmax(spread, 0.3 * past.std().to_numpy()[series]) + 1e-9

    first_turn = np.ceil((steps - origins) / panel.season).astype(int)
    seasonal = [at(past, steps - (first_turn + k) * panel.season) for k in range(N_SEASONS)]
    values = [at(past, origins - lag) for lag in range(N_LAGS)]
    values += [*seasonal, pd.DataFrame(seasonal).mean().to_numpy()]
    values += [at(past.rolling(k * window, min_periods=1).mean(), origins) for k in (2, 4)]
    values.append(at(past.expanding().mean(), origins))

    features = pd.DataFrame(((np.array(values) - level) / spread).T).add_prefix("lag_")
    features["distance"] = steps - origins
    features["level"] = level / spread
    for part in "hour", "day_of_week", "month":
        features[part] = getattr(rows["date"].dt, part)
    for name, column in rows.drop(columns=["date", "target"]).items():
        is_number = pd.api.types.is_numeric_dtype(column)
        features[name] = column if is_number else column.astype("category")
    return features, level, spread
