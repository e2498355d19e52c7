"""The kinds of network: which data each can read, and where a fit tries it unasked.

A kind's name, once released, stays valid in the ``kinds`` parameter.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from .._families.neighbours import kinds as rows
from .._families.profile import Profile
from .._families.recipe import Recipe
from .._families.repeats import ConstantRecipe, RepeatsRecipe
from .._families.ridge import kinds as frozen
from .._families.transformer import sizes as transformers
from .._families.transformer.training import TransformerRecipe
from .._model.views import SEQUENCE, TABLE
from .._settings import Settings

Rule = Callable[[Profile], bool]
_is_table, _is_signal = attrgetter("is_table"), attrgetter("is_signal")


class Kind(NamedTuple):
    name: str
    recipe: Callable[[Profile], Recipe]
    can_read: Rule
    is_default: Rule = lambda p: True
    stands_in: bool = False  # it is a default only where the settings rule out attention over rows

    def made_for(self, p: Profile) -> Recipe:
        recipe = replace(self.recipe(p), kind=self.name, view=p.view)
        # On a table the kinds have similar losses, so one that seems beaten often still helps.
        return replace(recipe, errors_to_drop=3.0) if p.is_table and not p.is_grouped else recipe


def _is_symbols(p: Profile) -> bool:
    return p.is_symbolic and p.length >= 6  # enough for a motif to move about in


def _has_narrow_tokens(p: Profile) -> bool:
    return not (p.is_table or p.is_embedded or p.is_events)


def _can_be_binned(p: Profile) -> bool:
    return _has_narrow_tokens(p) and not p.is_symbolic and p.n_channels <= 4


def _has_rows_for_each_step(p: Profile) -> bool:
    """Weights for each step of a series need many more rows than steps."""
    return not p.is_signal or p.n_rows > 4 * p.length


def _has_distances(p: Profile) -> bool:
    return p.is_plain and not p.is_symbolic


def _few_enough(p: Profile) -> bool:
    """Prototypes are at most 4,000 rows, which is too small a part of a large table."""
    return p.n_rows <= 8000 or not p.is_table


def _suits_linear(p: Profile) -> bool:
    """With more rows, a trained network learns the same and more."""
    return p.n_rows <= (8000 if p.is_table else 2000) or p.is_embedded


def _can_repeat(p: Profile) -> bool:
    """A new group or a later row is never a copy, and copies give only a mean."""
    return p.is_table and not p.is_grouped and p.fits_mean


# In the order in which they are tried, should there be fewer networks than kinds.
KINDS = [
    Kind("columns", transformers.columns, _is_table),
    Kind("events", transformers.events, lambda p: p.is_events),
    Kind("phrases", transformers.phrases, lambda p: p.is_embedded),
    Kind("motif", transformers.motif, _is_symbols),
    Kind("n-grams", partial(frozen.recipe, "n-grams"), _is_symbols),
    Kind("window", transformers.window, _is_signal),
    Kind("shares", partial(frozen.recipe, "shares"), _is_signal),
    Kind("winners", partial(frozen.recipe, "winners"), _is_signal),
    Kind("shapelets", partial(frozen.recipe, "shapelets"), _is_signal),
    Kind("intervals", partial(frozen.recipe, "intervals"), _is_signal),
    # Beyond 32 columns, "columns" begins to pack several into one token.
    Kind("selected", rows.selected, lambda p: p.is_table and p.length > 4, lambda p: p.length > 32),
    Kind("neighbours", rows.neighbours, lambda p: not p.is_events, _is_table),
    Kind("levels", rows.levels, _is_table, lambda p: p.n_levelled > 0 and p.n_rows >= 1000),
    Kind("repeats", lambda p: RepeatsRecipe(), _can_repeat, lambda p: p.repeated >= 0.02),
    Kind("bins", transformers.bins, _is_table, stands_in=True),
    Kind("flat", transformers.flat, _has_narrow_tokens, _has_rows_for_each_step),
    # These two give every step a token, and attention costs the square of their number.
    Kind("set", transformers.token_set, _has_narrow_tokens, lambda p: 1 < p.mean_length <= 32),
    Kind("set bins", transformers.binned_set, _can_be_binned, lambda p: 1 < p.length <= 16),
    Kind("prototypes", partial(frozen.recipe, "prototypes"), _has_distances, _few_enough),
    Kind("linear", partial(frozen.recipe, "values"), lambda p: p.is_plain, _suits_linear),
    Kind("exemplars", partial(frozen.recipe, "exemplars"), lambda p: p.is_events),
    Kind("constant", lambda p: ConstantRecipe(), lambda p: p.view in (TABLE, SEQUENCE)),
]


def choose_kinds(settings: Settings, profiles: list[Profile], is_whole: bool) -> list[Recipe]:
    """A recipe for each kind and view that is asked for. ``partial_fit`` is not ``is_whole``."""
    if settings.preset == "paper":
        encoded = [] if settings.encoding in (None, "fixed") else _encoded(settings, profiles[:1])
        defaults: list[Recipe] = [transformers.paper(profiles[0], encoded)]
        suitable = list(defaults)
    else:
        uses_rows = settings.store_rows and is_whole and not settings.shapes_networks
        pairs = [(kind, p) for kind in KINDS for p in profiles if kind.can_read(p)]
        suitable, defaults = [], []
        for kind, p in pairs:
            if not _obstacle(recipe := kind.made_for(p), settings, is_whole):
                suitable.append(recipe)
                if kind.is_default(p) and not (kind.stands_in and uses_rows):
                    defaults.append(recipe)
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
        # "repeats" may not come first, in case there is only one network.
        return sorted(chosen, key=lambda recipe: not recipe.is_weighed and recipe is chosen[0])
    if settings.shapes_networks:  # then every Transformer gets a layer
        return [r for r in defaults if isinstance(r, TransformerRecipe) or r.is_transformer_encoder]
    if profiles[0].is_grouped:  # its evidence is scarcer, so the fallback comes earlier
        defaults = [*defaults[:2], *sorted(defaults[2:], key=lambda r: r.kind != "constant")]
    return [recipe for recipe in defaults if not settings.kinds or recipe.is_transformer_encoder]


def _encoded(settings: Settings, profiles: list[Profile]) -> list[Recipe]:
    """The default kinds with the user's encoding, or else a plain network with it."""
    usual = [k.made_for(p) for k in KINDS for p in profiles if k.can_read(p) and k.is_default(p)]
    trained = [recipe for recipe in usual if isinstance(recipe, TransformerRecipe)]
    own: list[Recipe] = [r for r in trained if r.architecture.encoding == settings.encoding]
    name = settings.encoding if settings.encoding in ("bins", "window") else "flat"
    return own or [kind.made_for(profiles[0]) for kind in KINDS if kind.name == name]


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
