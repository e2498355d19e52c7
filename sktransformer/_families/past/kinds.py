"""The one kind of this family: what it reads of the table, its sizes and its training."""

import math
from typing import Any

import numpy as np
from numpy import ndarray as Array

from ..._data.panel import Place
from ..._model.views import PAST
from ..._segments import changes
from ..._statistics import weighted_mean
from ..family import Family, Kind
from ..profile import PanelProfile, Profile
from . import network
from .features import Encoder
from .fitting import PastRecipe
from .member import PastAttention
from .memory import Memory, Running

MAX_CHANGING = 8  # values of the columns, in which a row is compared with its keys
LEVELS_COMPARED = 2  # of a category that changes along a series
FARTHEST = 4  # horizons; the greatest distance in training
STEPS_PER_ROOT_ROW = 10
STEP_RANGE = (400, 20_000)
BATCH_SIZE = 128
LEARNING_RATE = 0.008
WEIGHT_DECAY = 0.3


def _recipe(profile: Profile) -> PastRecipe:
    assert profile.panel is not None
    panel, examples, loss, _, _, code_counts = profile.panel
    place = Place.of(examples.rows[PAST])
    is_gap = np.isnan(examples.targets)
    targets = np.where(is_gap, np.nan, loss.as_means(examples.targets))
    encoder = _encoder(profile.panel, place, targets)
    values = np.hstack([targets, encoder.changing_values(place.table)])
    memory = Memory.of(place, values, loss.n_outputs, examples.sources, panel.seasons)

    first = place.subset(slice(1))
    batch = encoder.batch(memory, first, memory.keys(first), np.float32)
    sizes = network.Sizes(
        n_query=batch.query.shape[1],
        n_levels=int(code_counts[encoder.codes].sum()),
        n_key=batch.keys.shape[2],
        n_values=encoder.n_values,
        n_outputs=loss.n_outputs,
    )
    return PastRecipe(
        memory=memory,
        recent=memory.recent(n_further=FARTHEST * panel.horizon),
        encoder=encoder,
        sizes=sizes,
        horizon=panel.horizon,
        n_steps=round(np.clip(STEPS_PER_ROOT_ROW * math.sqrt(profile.n_rows), *STEP_RANGE)),
        batch_size=BATCH_SIZE,
        learning_rate=LEARNING_RATE,
        weight_decay=WEIGHT_DECAY * profile.scarcity,
    )


def _encoder(profile: PanelProfile, place: Place, targets: Array) -> Encoder:
    panel, examples, loss, zero, is_time, code_counts = profile
    numbers = np.flatnonzero((code_counts == 0) & ~is_time)
    codes = np.flatnonzero(code_counts)
    is_changing = _changes_along_series(place)
    candidates = np.flatnonzero(is_changing & ~is_time)
    changing, changing_codes = _compared(place, targets, candidates, code_counts)
    centre = weighted_mean(targets, examples.weights)
    wide_spread = np.sqrt(weighted_mean((targets - centre) ** 2, examples.weights)) + 1e-6
    known = np.nan_to_num(place.table[:, numbers])
    return Encoder(
        link="logit" if loss.has_classes else loss.mean_link,
        zero=zero,
        centre=centre,
        wide_spread=wide_spread,
        usual_spread=np.array([_usual_spread(place.series, target) for target in targets.T]),
        numbers=numbers,
        ranges=np.array([known.min(axis=0), known.max(axis=0)]),
        codes=codes,
        first_levels=np.cumsum(code_counts[codes]) - code_counts[codes],
        is_lasting=~is_changing[codes],
        changing=changing,
        changing_codes=changing_codes,
        farthest=float(FARTHEST * panel.horizon),
    )


def _within_series(series: Array, values: Array) -> Array:
    """The values less their series' mean; 0 for a gap."""
    is_known = ~np.isnan(values)
    means = np.bincount(series, np.nan_to_num(values)) / np.bincount(series, is_known).clip(1)
    return np.nan_to_num(values - means[series])


def _usual_spread(series: Array, target: Array) -> float:
    squares = np.bincount(series, _within_series(series, target) ** 2)
    spreads = np.sqrt(squares / np.bincount(series).clip(1))
    spreads = spreads[spreads > 1e-7]
    return float(np.quantile(spreads, 0.25)) if spreads.size else 1.0


def _changes_along_series(place: Place) -> Array:
    """For each of the table's values."""
    order = np.argsort(place.series, kind="stable")
    is_same_series = ~changes(place.series[order])[1:]
    steps = (np.diff(column[order])[is_same_series] for column in place.table.T)
    return np.array([np.nan_to_num(column_steps).any() for column_steps in steps])


def _compared(
    place: Place, targets: Array, places: Array, code_counts: Array
) -> tuple[Array, Array]:
    """As in `Encoder`: of the values at these places, those that move most with the target."""
    target = _within_series(place.series, targets[:, 0])
    candidates = []
    for column in places.tolist():
        values = place.table[:, column]
        forms = {np.nan: values}
        if code_counts[column]:
            codes, counts = np.unique(values, return_counts=True)
            commonest = codes[np.argsort(-counts, kind="stable")][:-1][:LEVELS_COMPARED]
            forms = {code: 1.0 * (values == code) for code in commonest.tolist()}
        for code, form in forms.items():
            offsets = _within_series(place.series, form)
            likeness = abs(offsets @ target) / (np.linalg.norm(offsets) + 1e-9)
            candidates.append((likeness, column, code))
    best = sorted(candidates, key=lambda candidate: -candidate[0])[:MAX_CHANGING]
    return np.array([one[1] for one in best], np.intp), np.array([one[2] for one in best], float)


def _definition(*_: Any) -> Any:
    raise NotImplementedError("Attention to a series' past has no ONNX form.")


FAMILY = Family(
    name=PastAttention.family,
    kinds=[Kind("past", _recipe, lambda _: True, view=PAST)],
    records={
        "past attention": PastAttention,
        "past encoder": Encoder,
        "past memory": Memory,
        "past running": Running,
        "past sizes": network.Sizes,
    },
    definition=_definition,
)
