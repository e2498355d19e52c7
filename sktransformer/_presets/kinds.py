"""The kinds of network: which data each can read, and where a fit tries it unasked.

A kind's name, once released, stays valid in the ``kinds`` parameter.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from .._model.views import SEQUENCE, TABLE
from .._settings import Settings
from .._solvers.adam import TransformerRecipe
from .._solvers.problem import Recipe
from . import frozen, rows, transformers
from .profile import Profile

Rule = Callable[[Profile], bool]


class Kind(NamedTuple):
    name: str
    recipe: Callable[[Profile], Recipe]
    can_read: Rule
    is_default: Rule = lambda p: True
    stands_in: bool = False  # it is a default only where the settings rule out attention over rows


def _is_table(p: Profile) -> bool:
    return p.is_table


def _is_signal(p: Profile) -> bool:
    return p.is_signal


def _is_symbols(p: Profile) -> bool:
    return p.is_symbolic and p.length >= 6


def _has_narrow_tokens(p: Profile) -> bool:
    return not (p.is_table or p.is_embedded or p.is_events)


# In the order in which they are tried, should there be fewer networks than kinds.
KINDS = [
    Kind("columns", transformers.columns, _is_table),
    Kind("events", transformers.events, lambda p: p.is_events),
    Kind("phrases", transformers.phrases, lambda p: p.is_embedded),
    Kind("motif", transformers.motif, _is_symbols),
    Kind("n-grams", frozen.ngrams, _is_symbols),
    Kind("window", transformers.window, _is_signal),
    Kind("shares", frozen.proportions, _is_signal),
    Kind("winners", frozen.winners, _is_signal),
    Kind("intervals", frozen.intervals, _is_signal),
    Kind("selected", rows.selected, lambda p: p.is_table and p.length > 4, lambda p: p.length > 32),
    Kind("neighbours", rows.neighbours, lambda p: not p.is_events, _is_table),
    Kind("levels", rows.levels, _is_table, lambda p: p.n_levelled > 0 and p.n_rows >= 1000),
    Kind(
        "repeats",
        rows.repeats,
        lambda p: p.is_table and not p.is_grouped and p.fits_mean,
        lambda p: p.repeated >= 0.02,
    ),
    Kind("bins", transformers.bins, _is_table, stands_in=True),
    # It has weights for each step of a series, which only many more rows than steps can fit.
    Kind(
        "flat",
        transformers.flat,
        _has_narrow_tokens,
        lambda p: not p.is_signal or p.n_rows > 4 * p.length,
    ),
    Kind("set", transformers.token_set, _has_narrow_tokens, lambda p: 1 < p.mean_length <= 32),
    Kind(
        "set bins",
        transformers.binned_set,
        lambda p: _has_narrow_tokens(p) and not p.is_symbolic and p.n_channels <= 4,
        lambda p: 1 < p.length <= 16,
    ),
    # It reads at most 4,000 rows, which is too small a part of a large table.
    Kind(
        "prototypes",
        frozen.prototypes,
        lambda p: p.is_plain and not p.is_symbolic,
        lambda p: p.n_rows <= 8000 or not p.is_table,
    ),
    Kind(
        "linear", frozen.linear, lambda p: p.is_plain, lambda p: p.n_rows <= 2000 or p.is_embedded
    ),
    Kind("constant", rows.constant, lambda p: p.view in (TABLE, SEQUENCE)),
]


def choose_kinds(settings: Settings, profiles: list[Profile], is_whole: bool) -> list[Recipe]:
    """A recipe for each kind and view that the settings ask for, or allow."""
    if settings.preset == "paper":
        encoded = [] if settings.encoding in (None, "fixed") else _encoded(settings, profiles[:1])
        defaults: list[Recipe] = [transformers.paper(profiles[0], encoded)]
        suitable = defaults
    else:
        has_rows = settings.store_rows and is_whole and not settings.shapes_networks
        pairs = [(kind, p) for kind in KINDS for p in profiles if kind.can_read(p)]
        made = [
            (
                replace(k.recipe(p), kind=k.name, view=p.view),
                k.is_default(p) and not (k.stands_in and has_rows),
            )
            for k, p in pairs
        ]
        allowed = [pair for pair in made if not _obstacle(pair[0], settings, is_whole)]
        suitable, defaults = [r for r, _ in allowed], [r for r, is_default in allowed if is_default]
        if settings.encoding:
            suitable = defaults = _encoded(settings, profiles)
    if isinstance(settings.kinds, list):
        names = list(dict.fromkeys(recipe.kind for recipe in suitable))
        for name in sorted(set(settings.kinds) - set(names))[:1]:
            raise ValueError(
                f"kinds has {name!r}, which {_why_not(name, settings, profiles, is_whole)}. The "
                f"kinds that suit this data and these settings are {names}."
            )
        if settings.kinds == ["repeats"]:
            raise ValueError("kinds has only 'repeats', which corrects other kinds. Add one.")
        chosen = [recipe for recipe in suitable if recipe.kind in settings.kinds]
        return sorted(chosen, key=lambda recipe: not recipe.is_weighed and recipe is chosen[0])
    if settings.shapes_networks:  # then every Transformer gets a layer
        return [recipe for recipe in defaults if isinstance(recipe, TransformerRecipe)]
    if profiles[0].is_grouped:  # its evidence is scarcer, so the fallback comes earlier
        defaults = [*defaults[:2], *sorted(defaults[2:], key=lambda r: r.kind != "constant")]
    return [recipe for recipe in defaults if not settings.kinds or recipe.is_transformer_encoder]


def _encoded(settings: Settings, profiles: list[Profile]) -> list[Recipe]:
    """The default kinds with the user's encoding, or else a plain network with it."""
    own = [
        replace(recipe, kind=kind.name, view=p.view)
        for kind in KINDS
        for p in profiles
        if kind.can_read(p) and kind.is_default(p)
        if transformers.encoding_of(recipe := kind.recipe(p)) == settings.encoding
    ]
    name = settings.encoding if settings.encoding in ("bins", "window") else "flat"
    return own or [
        replace(getattr(transformers, name)(profiles[0]), kind=name, view=profiles[0].view)
    ]


def _obstacle(recipe: Recipe, settings: Settings, is_whole: bool) -> str:
    """Why these settings rule out a kind that can read the data; empty if they do not."""
    if recipe.stores_rows and not settings.store_rows:
        return "keeps training rows, against store_rows=False"
    if not isinstance(recipe, TransformerRecipe) and (settings.solver == "pgd" or not is_whole):
        return f"cannot be trained by {'partial_fit' if not is_whole else 'the solver pgd'}"
    return ""


def _why_not(name: str, settings: Settings, profiles: list[Profile], is_whole: bool) -> str:
    kind = next((kind for kind in KINDS if kind.name == name), None)
    if kind is None:
        return "needs preset='paper'" if name == "paper" else "is not the name of a kind"
    if settings.preset == "paper":
        return "needs preset='practical'"
    if (p := next(filter(kind.can_read, profiles), None)) is None:
        return "cannot read this data"
    return _obstacle(kind.recipe(p), settings, is_whole) or f"lacks encoding={settings.encoding!r}"
