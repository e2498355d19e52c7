"""The version of the saved form of a fitted classifier.

A saved classifier is its ``__dict__``: parameters, public attributes, and one private dict of
plain data, `FittedState`. Whoever changes what any of it means must raise `FORMAT_VERSION`, add a
migration, and add a fixture to ``tests/fixtures``.
"""

from collections.abc import Callable
from typing import Any, TypedDict

from ._input.reading import Layout
from ._input.scaling import Scaling
from ._training.mixture import Network

FORMAT_VERSION = 1

# MIGRATIONS[v] turns a state of format v into one of format v + 1.
MIGRATIONS: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {}


class FittedState(TypedDict):
    layout: Layout
    scaling: Scaling | None
    networks: list[Network]
    # For warm starts:
    seed: int
    data_digest: str
    settings: dict[str, Any]


def stamp(state: dict[str, Any]) -> dict[str, Any]:
    return state | {"_format_version": FORMAT_VERSION}


def upgrade(saved: dict[str, Any]) -> dict[str, Any]:
    """A saved state in today's format, without its stamp."""
    state = dict(saved)
    version = state.pop("_format_version")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This model was saved in format version {version}, and this sktransformer reads "
            f"versions up to {FORMAT_VERSION}. Upgrade sktransformer to open it."
        )
    for old in range(version, FORMAT_VERSION):
        state = MIGRATIONS[old](state)
    return state
