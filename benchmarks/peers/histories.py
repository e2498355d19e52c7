"""Histories as the hand-made aggregates that a boosted model needs."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .tables import with_calendar

STATISTICS = ["first", "last", "mean", "min", "max"]


def aggregated(data):
    """The data set with its static columns and `_aggregates`, whose time is not counted."""
    X = pd.concat([data.X_train, data.X_test], ignore_index=True)
    fields = [name for name in X if isinstance(X[name].dropna().iloc[0], list)]
    events = X[fields].explode(fields).infer_objects()
    table = with_calendar(X.drop(columns=fields).join(_aggregates(events)))
    return replace(data, X_train=table[: len(data.y_train)], X_test=table[len(data.y_train) :])


def _aggregates(events):
    """Of each number, or of each test where the format is long; of each category; and of times."""
    parts = [events.groupby(level=0).size().rename("events")]
    if "test" in events:
        by_test = events.groupby([events.index, "test"])
        found = (
            by_test["value"]
            .agg([*STATISTICS, "count"])
            .assign(hour=by_test["hour"].last())
            .unstack()
        )
        parts.append(found.set_axis([" ".join(pair) for pair in found], axis=1))
        return pd.concat(parts, axis=1)
    for name, column in events.items():
        own = column.groupby(level=0)
        if column.dtype.kind == "M":
            span, gap = own.last() - own.first(), own.diff().groupby(level=0).last()
            seconds = {"span": span.dt.total_seconds(), "last gap": gap.dt.total_seconds()}
            parts.append(pd.DataFrame({name: own.last()} | seconds))
        elif column.dtype.kind in "fiu":
            parts.append(own.agg(STATISTICS).add_prefix(f"{name} "))
        else:
            parts += [own.nth(-k).rename(f"{name} -{k}") for k in (1, 2, 3)]
            parts.append(pd.get_dummies(column, name, dtype=np.int32).groupby(level=0).sum())
    return pd.concat(parts, axis=1)
