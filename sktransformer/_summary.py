"""What a fitted model has read, what it is made of, how good it is, and what it stores."""

import math
from collections import Counter
from dataclasses import dataclass
from html import escape

from ._columns.datetime import DAY, YEAR
from ._data.histories import History
from ._fitted import FittedModel

MAX_LISTED_COLUMNS = 30  # of one type
TIME_UNITS = {
    "year": YEAR,
    "month": YEAR / 12,
    "week": 7 * DAY,
    "day": DAY,
    "hour": 3600,
    "minute": 60,
}

Rows = list[tuple[str, str]]  # a label and its text


@dataclass(frozen=True, repr=False)
class Summary:
    """It prints as text, and a notebook shows it as a table."""

    sections: dict[str, Rows]  # by their headings

    def __repr__(self) -> str:
        lines = []
        for heading, rows in self.sections.items():
            lines.append(heading)
            lines += [f"  {label}: {text}" for label, text in rows]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        lines = []
        for heading, rows in self.sections.items():
            lines.append(
                f'<tr><th colspan="2" style="text-align: left">{escape(heading)}</th></tr>'
            )
            lines += [
                f'<tr><td>{escape(label)}</td><td style="text-align: left">{escape(text)}</td></tr>'
                for label, text in rows
            ]
        return "\n".join(["<table>", *lines, "</table>"])


def summarise(model: FittedModel) -> Summary:
    sections = [_reading(model), *_time(model), _networks(model), _score(model), _storage(model)]
    return Summary(dict(sections))


def _reading(model: FittedModel) -> tuple[str, Rows]:
    layout = model.transform.layout
    if not layout.is_table:
        return (
            f"X is read as sequences, with l <= {layout.n_tokens} and d = {layout.token_dim}.",
            [],
        )
    names_by_type: dict[str, list[str]] = {}
    labels = _labels(model)
    for label, kind in zip(labels, layout.kinds, strict=True):
        names_by_type.setdefault(kind, []).append(label)
    rows = []
    for kind, names in names_by_type.items():
        listed = names if len(names) <= MAX_LISTED_COLUMNS else [*names[:MAX_LISTED_COLUMNS], "..."]
        rows.append((f"{kind} ({len(names)})", ", ".join(listed)))
    for direction, sign in ("only rises with", 1), ("only falls with", -1):
        numbers = [number for number, own in model.origin.signs if own == sign]
        if numbers:
            rows.append((direction, ", ".join(labels[number] for number in numbers)))
    for relation, numbers in model.transform.related_columns:
        rows.append((f"added {relation}", ", ".join(labels[number] for number in numbers)))
    for history in model.transform.expansions:
        if isinstance(history, History) and history.row_time is not None:
            left_out = f"{history.later_share:.0%} of them in training"
            label = f"events of {labels[history.columns[0]]}"
            rows.append((label, f"those after {labels[history.row_time]} are left out: {left_out}"))
    return "X is read as a table.", rows


def _labels(model: FittedModel) -> list[str]:
    return model.transform.names or list(map(str, range(model.transform.layout.n_tokens)))


def _time(model: FittedModel) -> list[tuple[str, Rows]]:
    """A section for a panel, or for a date that turned out to matter; else none."""
    labels = _labels(model)
    transform = model.transform
    panel = transform.panel
    if panel:
        has_dates = transform.layout.kinds[panel.time] == "datetime"
        keys = ", ".join(labels[number] for number in panel.keys)
        rows = [
            ("series", f"{len(panel.hashes)}, by {keys}" if keys else "1"),
            ("step", _duration(panel.step) if has_dates else f"{panel.step:g}"),
            ("seasons, in steps", ", ".join(f"{one:.4g}" for one in panel.seasons) or "none"),
            ("horizon, in steps", str(panel.horizon)),
        ]
        return [("Each row attends to the earlier rows of its series.", rows)]
    if model.origin.time_column is None:
        return []
    label = labels[model.origin.time_column]
    if model.mixture.networks[0].period is None:
        return [(f"The rows change with {label}, so it was used as time_feature.", [])]
    heading = f"The rows change with {label}, so later rows have networks of their own."
    score = model.later_score
    if score is None:
        return [(heading, [])]
    figures = f"{score.value:.5g}, where a constant has {score.of_constant:.5g}"
    return [(heading, [(f"their {score.metric} on the latest {score.n_rows} rows", figures)])]


def _duration(seconds: float) -> str:
    """In the largest unit of which it is a whole number."""
    for unit, size in TIME_UNITS.items():
        count = round(seconds / size)
        if count and math.isclose(count * size, seconds):
            return f"{count} {unit}{'s' if count > 1 else ''}"
    return f"{seconds:g} seconds"


def _networks(model: FittedModel) -> tuple[str, Rows]:
    """A correction takes whatever weight is left, so its share would mean nothing."""
    counts: Counter[str] = Counter()
    weights: dict[str, float] = {}
    corrections = []
    for network, weight in zip(model.mixture.networks, model.mixture.weights, strict=True):
        if weight and network.is_correction:
            corrections.append(network.kind)
        elif weight:
            counts[network.kind] += 1
            weights[network.kind] = weights.get(network.kind, 0.0) + weight
    rows = []
    for kind in sorted(weights, key=lambda kind: -weights[kind]):
        share = weights[kind] / sum(weights.values())
        rows.append((f"{kind} ({counts[kind]})", f"{share:.0%} of the weight"))
    rows += [
        (kind, "corrects the answer for a row that was seen in training") for kind in corrections
    ]
    teachers = model.origin.teachers
    if teachers:
        by_share = sorted(teachers, key=lambda kind: -teachers[kind])
        rows.append(("taught by", ", ".join(f"{kind} {teachers[kind]:.0%}" for kind in by_share)))
    used = {*weights, *corrections, *teachers}
    unused = [kind for kind in model.origin.kinds if kind not in used]
    if unused:
        rows.append(("tried, without weight", ", ".join(unused)))
    return "The mixture has these kinds of network.", rows


def _score(model: FittedModel) -> tuple[str, Rows]:
    score = model.score
    if score is None:
        return "It has no score on held-out rows.", []
    rows = [("this model", f"{score.value:.5g}"), ("a constant", f"{score.of_constant:.5g}")]
    return f"Its {score.metric} is measured on {score.n_rows} held-out rows.", rows


def _storage(model: FittedModel) -> tuple[str, Rows]:
    stored = {network.kind: network.stores for network in model.mixture.networks if network.stores}
    if not stored:
        return "It stores no training rows, only weights, scales and the names of levels.", []
    if model.transform.panel:
        return "It stores training data, as series_features needs.", list(stored.items())
    return "It stores training data. A fit with store_rows=False does not.", list(stored.items())
