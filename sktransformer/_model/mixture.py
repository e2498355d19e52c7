"""The mixture, f = sum of w_k T_beta(f_k): equations 4 and 5."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy import ndarray as Array

from .domain import Domain
from .member import Forward, Member
from .period import N_PERIODS, Period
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
        truncate = truncate or self.truncate
        active = np.flatnonzero(self.weights).tolist()
        for k, part, values in raw_outputs([self.networks[k] for k in active], rows, forward):
            out[part] += self.weights[active[k]] * truncate(values)
        return out

    def truncate(self, outputs: Array) -> Array:
        return np.minimum(np.maximum(outputs, -self.beta), self.beta)

    def with_domain(self, domain: Domain | None) -> "Mixture":
        return replace(self, networks=[network.with_domain(domain) for network in self.networks])

    def followed_by(self, later: "Mixture", period: Period) -> "Mixture":
        """One mixture that gives the answers of ``later`` in that period, and elsewhere its own."""
        earlier = period._replace(is_later=False)
        networks = [replace(network, period=earlier) for network in self.networks]
        networks += [replace(network, period=period) for network in later.networks]
        weights = np.append(self.weights, later.weights) / N_PERIODS
        return Mixture(networks, weights, N_PERIODS * self.beta, self.n_outputs)

    def later_part(self) -> "Mixture":
        """The ``later`` of `followed_by`; or else itself."""
        own = [k for k, one in enumerate(self.networks) if one.period and one.period.is_later]
        if not own:
            return self
        networks = [replace(self.networks[k], period=None) for k in own]
        weights = N_PERIODS * self.weights[own]
        return Mixture(networks, weights, self.beta / N_PERIODS, self.n_outputs)


def teams(networks: Sequence[Member]) -> list[list[int]]:
    """The numbers of the networks in each team: those that can share the encoding of a row.

    The order of the kinds does not depend on which networks are present, nor then do sums.
    """
    numbers: dict[Hashable, list[int]] = {}
    for k, network in enumerate(networks):
        domain_key = network.domain.key if network.domain else None
        numbers.setdefault((network.team, domain_key, network.period), []).append(k)
    ordered = sorted(numbers.values(), key=lambda team: networks[team[0]].kind)
    return [team[i : i + MAX_TEAM] for team in ordered for i in range(0, len(team), MAX_TEAM)]


def raw_outputs(
    networks: Sequence[Member], rows: Views, forward: Forward
) -> Iterator[tuple[int, slice, Array]]:
    """Each network's number, a slice of the rows, and its untruncated (rows, C) outputs there."""
    by_domain: dict[int, tuple[Views, Array]] = {}
    for numbers in teams(networks):
        team = [networks[k].materialised() for k in numbers]
        first = team[0]
        gains = N_PERIODS * first.period.holds(rows)[:, None] if first.period else None
        if gains is not None and not gains.any():
            yield from ((k, slice(None), np.zeros(gains.shape)) for k in numbers)
            continue
        seen_rows = rows
        trend = None
        if first.domain:
            if first.domain.key not in by_domain:
                by_domain[first.domain.key] = first.domain.apply(rows)
            seen_rows, trend = by_domain[first.domain.key]
        for place, part, values in first.team_outputs(team, seen_rows[first.view], forward):
            if trend is not None:
                values = values + trend[part]
            yield numbers[place], part, values if gains is None else values * gains[part]
