"""Attention over rows as short, dense array code, in float64. See `Family.definition`."""

from typing import Any

from ..._model.losses import SMOOTHING
from ..ridge.definition import distances
from ..transformer.definition import definition as transformer
from .member import SOFTENING, RowAttention


def definition(xp: Any, member: RowAttention, x: Any, real: Any) -> Any:
    queries = transformer(xp, member.encoder, x, real)
    attention = xp.softmax(-distances(xp, queries, member.points.astype(float), SOFTENING))
    sums = xp.dot(attention, member.values.astype(float))
    scores = sums[:, :-1] / sums[:, -1:]
    if member.link == "log":
        scores = xp.log(scores + SMOOTHING)
    elif member.link == "logit":
        scores = xp.log((scores + SMOOTHING) / (1 + SMOOTHING - scores))
    return member.gain * scores + member.bias
