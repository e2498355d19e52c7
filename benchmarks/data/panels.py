"""Panels: many series in one long frame, whose last steps are forecast at once."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

# The columns that name a series, the step, the horizon and the season.
PANELS = {
    "pedestrians": (["Sensor"], "h", 168, 168),
    "pasta": (["item"], "D", 28, 7),
    "car_parts": (["series"], "MS", 12, 12),
    "tourism": (["Region", "Purpose"], "QS", 8, 4),
    "texas_sales": (["city"], "MS", 12, 12),
}


@dataclass(frozen=True)
class Panel:
    name: str
    keys: list[str]
    step: str
    horizon: int
    season: int
    train: pd.DataFrame  # the keys, "date", any columns that are known in advance, and "target"
    test: pd.DataFrame

    def earlier(self):
        """The training part, split again, to choose defaults on."""
        dates = np.sort(self.train["date"].unique())
        is_later = self.train["date"] >= dates[-self.horizon]
        return replace(self, train=self.train[~is_later], test=self.train[is_later])

    def wide(self, frame, column="target"):
        """A (steps, series) frame over the steps and series of both parts. Absent steps are NaN."""
        both = pd.concat([self.train, self.test])
        dates = pd.date_range(both["date"].min(), both["date"].max(), freq=self.step)
        table = frame.assign(name=self.names(frame)).pivot(
            index="date", columns="name", values=column
        )
        return table.reindex(index=dates, columns=self.names(both).unique())

    def names(self, frame):
        """That of each row's series."""
        return frame[self.keys].astype(str).sum(axis=1)

    def error(self, forecasts):
        """The mean over series of the RMSE, each over that of its seasonal differences."""
        scales = self.wide(self.train).diff(self.season).pow(2).mean() ** 0.5
        squares = (self.test["target"] - forecasts) ** 2
        errors = squares.groupby(self.names(self.test)).mean() ** 0.5
        return float((errors / scales[scales > 0]).mean())


def load(folder, name):
    keys, step, horizon, season = PANELS[name]
    suite = "field" if name == "texas_sales" else "panels"
    frame = pd.read_csv(Path(folder) / suite / f"{name}.csv.gz", parse_dates=["date"])
    is_train = frame.pop("split") == "train"
    test = frame[~is_train]
    test = test[test["date"].rank(method="dense") <= horizon]  # texas_sales has four years
    return Panel(name, keys, step, horizon, season, frame[is_train], test)
