"""Column names, under scikit-learn's rules. Its checks look for these exact words."""

from collections.abc import Sequence
from typing import Any

from .._checks import warn
from .frames import as_frame, is_pandas


def column_names(X: Any) -> list[str] | None:
    """A frame's column names, if they are strings."""
    names = _columns(X)
    are_strings = {isinstance(name, str) for name in names}
    if len(are_strings) > 1:
        raise TypeError(
            "Feature names are only supported if all input features have string names, but X "
            "mixes strings with other types. Use X.columns = X.columns.astype(str)."
        )
    return list(map(str, names)) if True in are_strings else None


def other_labels(X: Any) -> list[str]:
    """A frame's column labels, spelt out, if they are numbers, dates or tuples."""
    return [str(label) for label in _columns(X) if not isinstance(label, str)]


def target_names(y: Any) -> list[str]:
    """The column labels of a frame of several targets, spelt out, if they tell them apart."""
    names = list(map(str, _columns(y)))
    return names if len(set(names)) == len(names) > 1 else []


def target_order(y: Any, fitted: Sequence[str], name: str) -> list[int] | slice:
    """Where each fitted target is in y. Without a name in common, that is its old position."""
    names = target_names(y)
    if set(names).isdisjoint(fitted):
        return slice(None)
    if set(names) != set(fitted):
        raise ValueError(
            f"{name} has the columns {sorted(set(names) - set(fitted))[:5]} in place of the "
            f"model's {sorted(set(fitted) - set(names))[:5]}. Pass the columns it was fitted on."
        )
    places = {column: place for place, column in enumerate(names)}
    return [places[column] for column in fitted]


def _columns(X: Any) -> list:
    frame = X if is_pandas(X) else as_frame(X)
    return [] if frame is None else list(frame.columns)


def check_order(X: Any, fitted: Sequence[str]) -> None:
    """scikit-learn takes such labels for no names at all, and the columns by their position."""
    if fitted and (labels := other_labels(X)) != fitted and sorted(labels) == sorted(fitted):
        now, then = next(pair for pair in zip(labels, fitted, strict=True) if pair[0] != pair[1])
        warn(
            f"X has its columns in another order than in fit ({now} where {then} was), but columns "
            "that are not named by strings are read by position. Put them in the old order."
        )


def check_names(X: Any, fitted: list[str] | None, estimator: str) -> None:
    names = column_names(X)
    if names == fitted:
        return
    if names is None or fitted is None:
        has, was = ("has", "without") if names else ("does not have valid", "with")
        return warn(f"X {has} feature names, but {estimator} was fitted {was} feature names")
    message = "The feature names should match those that were passed during fit.\n"
    for heading, odd in (
        ("unseen at fit time", sorted(set(names) - set(fitted))),
        ("seen at fit time, yet now missing", sorted(set(fitted) - set(names))),
    ):
        if odd:
            listed = odd[:5] + ["..."] * (len(odd) > 5)
            message += f"Feature names {heading}:\n" + "".join(f"- {name}\n" for name in listed)
    if set(names) == set(fitted):
        message += "Feature names must be in the same order as they were in fit.\n"
    raise ValueError(message)
