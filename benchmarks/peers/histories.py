"""Histories as the hand-made aggregates that a boosted model needs."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .tables import with_calendar

STATISTICS = ["first", "last", "mean", "min", "max"]  # the usual summary of a number over time
N_LATEST_LEVELS = 3  # of a category; counts alone would lose the order of recent events


def aggregated(data):
    """The data set with its static columns and `_aggregates`, whose time is not counted."""
    X = pd.concat([data.X_train, data.X_test], ignore_index=True)
    fields = [name for name in X if isinstance(X[name].dropna().iloc[0], list)]
    events = X[fields].explode(fields).infer_objects()  # the index says whose each event is
    table = with_calendar(X.drop(columns=fields).join(_aggregates(events)))
    n_train = len(data.y_train)
    return replace(data, X_train=table[:n_train], X_test=table[n_train:])


def _aggregates(events):
    """One row for each history."""
    parts = [events.groupby(level=0).size().rename("events")]
    if "test" in events:
        parts.append(_of_tests(events))
        return pd.concat(parts, axis=1)
    for name, column in events.items():
        if column.dtype.kind == "M":
            parts.append(_of_times(column))
        elif column.dtype.kind in "fiu":
            parts.append(column.groupby(level=0).agg(STATISTICS).add_prefix(f"{name} "))
        else:
            parts += _of_categories(column)
    return pd.concat(parts, axis=1)


def _of_tests(events):
    """For the long format, in which an event is the name of a test, its value and its hour."""
    by_test = events.groupby([events.index, "test"])
    statistics = by_test["value"].agg([*STATISTICS, "count"]).assign(hour=by_test["hour"].last())
    wide = statistics.unstack()
    return wide.set_axis([f"{statistic} {test}" for statistic, test in wide], axis=1)


def _of_times(column):
    by_history = column.groupby(level=0)
    span = by_history.last() - by_history.first()
    last_gap = by_history.diff().groupby(level=0).last()
    return pd.DataFrame(
        {
            column.name: by_history.last(),
            "span": span.dt.total_seconds(),
            "last gap": last_gap.dt.total_seconds(),
        }
    )


def _of_categories(column):
    """The latest levels, and the count of each level."""
    by_history = column.groupby(level=0)
    latest = [
        by_history.nth(-k).rename(f"{column.name} -{k}") for k in range(1, N_LATEST_LEVELS + 1)
    ]
    counts = pd.get_dummies(column, column.name, dtype=np.int32).groupby(level=0).sum()
    return [*latest, counts]
