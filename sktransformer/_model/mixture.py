"""The mixture, f = sum of w_k T_beta(f_k): equations 4 and 5."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy import ndarray as Array

from .member import Forward, Member
from .views import Views

MAX_TEAM = 64  # members whose weights are held at once


@dataclass(frozen=True)
class Mixture:
    networks: Sequence[Member]
    weights: Array  # w
    beta: float
    n_outputs: int  # C

    def network_outputs(self, rows: Views, forward: Forward) -> Array:
        """(n, K, C), truncated."""
        out = np.empty((rows.n_rows, len(self.networks), self.n_outputs))
        for k, part, values in raw_outputs(self.networks, rows, forward):
            out[part, k] = self.truncate(values)
        return out

    def scores(
        self, rows: Views, forward: Forward, truncate: Callable[[Array], Array] | None = None
    ) -> Array:
        """f, as (n, C). Networks without weight are skipped."""
        out = np.zeros((rows.n_rows, self.n_outputs))
        active = np.flatnonzero(self.weights).tolist()
        for k, part, values in raw_outputs([self.networks[k] for k in active], rows, forward):
            out[part] += self.weights[active[k]] * (truncate or self.truncate)(values)
        return out

    def truncate(self, outputs: Array) -> Array:
        return np.minimum(np.maximum(outputs, -self.beta), self.beta)


def teams(networks: Sequence[Member]) -> list[list[int]]:
    """The numbers of the networks in each team.

    The order of the kinds does not depend on which networks are present, nor then do sums.
    """
    found: dict[Hashable, list[int]] = {}
    for k, network in enumerate(networks):
        found.setdefault((network.team, network.domain and network.domain.key), []).append(k)
    ordered = sorted(found.values(), key=lambda team: networks[team[0]].kind)
    return [team[i : i + MAX_TEAM] for team in ordered for i in range(0, len(team), MAX_TEAM)]


def raw_outputs(
    networks: Sequence[Member], rows: Views, forward: Forward
) -> Iterator[tuple[int, slice, Array]]:
    """Each network's number, a slice of the rows, and its untruncated (rows, C) outputs there."""
    seen: dict[int, tuple[Views, Array]] = {}  # by domain
    for numbers in teams(networks):
        team = [networks[k].materialised() for k in numbers]
        own, trend = rows, None
        if domain := team[0].domain:
            own, trend = seen.get(domain.key) or seen.setdefault(domain.key, domain.apply(rows))
        for place, part, values in team[0].team_outputs(team, own[team[0].view], forward):
            yield numbers[place], part, values if trend is None else values + trend[part]
