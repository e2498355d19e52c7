"""Which kinds of network a fit tries, given the data and the user's parameters."""

from .._families.profile import Profile
from .._families.recipe import Recipe, has_teachers
from .._families.registry import KINDS
from .._families.repeats import RepeatsRecipe
from .._families.transformer import sizes
from .._families.transformer.training import TransformerRecipe
from .._model.views import TABLE
from .._settings import Settings


def choose_kinds(settings: Settings, profiles: list[Profile], is_stream: bool) -> list[Recipe]:
    """A recipe for each kind and view. The first profile is that of the main view."""
    recipes = _chosen(settings, profiles, is_stream)
    if settings.series_features is not None and not recipes[0].follows_time:
        raise ValueError(
            f"kinds={settings.kinds!r} leaves out 'past', the only kind that uses series_features. "
            "Add it, or set series_features=None."
        )
    if has_teachers(settings, recipes) and not _can_be_taught(recipes[0]):
        suitable, _ = _candidates(settings, profiles, is_stream)
        return [next(filter(_can_be_taught, suitable)), *recipes]
    return recipes


def _can_be_taught(recipe: Recipe) -> bool:
    """Whether students can go on from its networks."""
    return isinstance(recipe, TransformerRecipe) and recipe.view == TABLE and recipe.kind != "bins"


def _chosen(settings: Settings, profiles: list[Profile], is_stream: bool) -> list[Recipe]:
    suitable, defaults = _candidates(settings, profiles, is_stream)
    if isinstance(settings.kinds, list):
        _check_named_kinds(settings, suitable, profiles, is_stream)
        return [recipe for recipe in suitable if recipe.kind in settings.kinds]
    if settings.series_features is not None and settings.kinds is None:
        return defaults[:1]  # the other kinds know no series' size, and spoil the small ones
    if settings.kinds == "transformers" and settings.encoding is None:
        return [recipe for recipe in defaults if recipe.is_transformer_encoder]
    if settings.kinds == "transformers":
        return [recipe for recipe in defaults if isinstance(recipe, TransformerRecipe)]
    return defaults


def _candidates(
    settings: Settings, profiles: list[Profile], is_stream: bool
) -> tuple[list[Recipe], list[Recipe]]:
    """Those that suit the data and the settings, and those of them that are tried unasked."""
    if settings.preset == "paper":
        has_own_encoding = settings.encoding not in (None, "fixed")
        encoded = _encoded(settings, profiles[:1])[0] if has_own_encoding else None
        paper = sizes.paper(profiles[0], encoded)
        return [paper], [paper]
    suitable: list[Recipe] = []
    defaults: list[Recipe] = []
    if settings.encoding:
        suitable += _encoded(settings, profiles)
        defaults += suitable
    for kind in KINDS:
        for profile in filter(kind.reads, profiles):
            recipe = kind.made_for(profile)
            is_replaced = isinstance(recipe, TransformerRecipe) or recipe.is_transformer_encoder
            if (settings.encoding and is_replaced) or _obstacle(recipe, settings, is_stream):
                continue
            suitable.append(recipe)
            if kind.is_default(profile):
                defaults.append(recipe)
    return suitable, defaults


def _encoded(settings: Settings, profiles: list[Profile]) -> list[TransformerRecipe]:
    """The default Transformers that have the user's encoding, or else a plain network with it."""
    defaults = [
        kind.made_for(profile)
        for kind in KINDS
        for profile in profiles
        if kind.reads(profile) and kind.is_default(profile)
    ]
    recipes = [
        recipe
        for recipe in defaults
        if isinstance(recipe, TransformerRecipe)
        and recipe.architecture.encoding == settings.encoding
    ]
    if recipes:
        return recipes
    name = settings.encoding if settings.encoding in ("bins", "window") else "flat"
    plain = next(kind for kind in KINDS if kind.name == name).made_for(profiles[0])
    assert isinstance(plain, TransformerRecipe)
    return [plain]


def _obstacle(recipe: Recipe, settings: Settings, is_stream: bool) -> str:
    """Why these settings rule out a kind that can read the data; empty if they do not."""
    has_students = recipe.view == TABLE and settings.series_features is None
    can_teach = has_students and not isinstance(recipe, RepeatsRecipe)
    if recipe.stores_rows and not (settings.store_rows or can_teach):
        return "keeps training rows, and so needs store_rows=True"
    if isinstance(recipe, RepeatsRecipe) and settings.monotonic_cst:
        return "is not monotone"
    if isinstance(recipe, TransformerRecipe):
        return ""
    if is_stream:
        return "cannot be trained by partial_fit"
    if settings.radius == 0:
        return "cannot stay at a random start, as radius=0 asks"
    if settings.solver == "pgd":
        return "cannot be trained by the solver pgd"
    return ""


def _check_named_kinds(
    settings: Settings, suitable: list[Recipe], profiles: list[Profile], is_stream: bool
) -> None:
    assert isinstance(settings.kinds, list)
    names = list(dict.fromkeys(recipe.kind for recipe in suitable))
    for name in settings.kinds:
        if name not in names:
            raise ValueError(
                f"kinds has {name!r}, which {_why_not(name, settings, profiles, is_stream)}. The "
                f"kinds that suit this data and these settings are {names}."
            )
    chosen = [recipe for recipe in suitable if recipe.kind in settings.kinds]
    if all(isinstance(recipe, RepeatsRecipe) for recipe in chosen):
        raise ValueError("kinds has only 'repeats', which corrects other kinds. Add one.")


def _why_not(name: str, settings: Settings, profiles: list[Profile], is_stream: bool) -> str:
    if name == "paper":
        return "needs preset='paper'"
    kind = next((kind for kind in KINDS if kind.name == name), None)
    if kind is None:
        return "is not the name of a kind"
    if settings.preset == "paper":
        return "needs preset='practical'"
    profile = next(filter(kind.reads, profiles), None)
    if profile is None:
        return "cannot read this data"
    obstacle = _obstacle(kind.made_for(profile), settings, is_stream)
    return obstacle or f"lacks encoding={settings.encoding!r}"
