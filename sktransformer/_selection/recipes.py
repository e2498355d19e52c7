"""One recipe for each kind of network, with the user's settings applied to all."""

import math
from dataclasses import replace
from functools import partial

from numpy import ndarray as Array

from .._checks import warn
from .._data.column_types import Needs
from .._data.preparation import Prepared
from .._families.levels.fitting import Design, LevelRecipe
from .._families.neighbours.fitting import RowAttentionRecipe
from .._families.neighbours.kinds import probe
from .._families.profile import Profile, describe
from .._families.recipe import Recipe
from .._families.transformer.architecture import Architecture
from .._families.transformer.column_selection import SelectionRecipe
from .._families.transformer.encoding import floats_per_row
from .._families.transformer.training import TransformerRecipe
from .._families.transformer.weights import multiply_adds, n_weights
from .._model.views import TABLE
from .._paper.descent import FREE_RADIUS, MAX_MATERIALISED, WORK
from .._settings import Settings
from .kinds import choose_kinds

MEMORY_LIMIT = 4 << 30  # bytes of weights and working space
SLOW_FIT = 2e14  # floating-point operations: about an hour on one core
PGD_STEPS = 120  # at least
STREAM_ROWS = 20_000
MAX_ATTENDED = 512  # tokens of a row that is far longer than the training rows


def make_recipes(settings: Settings, prepared: Prepared, is_whole: bool = True) -> list[Recipe]:
    """Unless the data ``is_whole``, the networks are sized for many more rows."""
    profiles = given = {view: describe(prepared, view) for view in prepared.sample}
    if not is_whole:
        n_rows = max(prepared.n_distinct, STREAM_ROWS)
        profiles = {v: replace(p, n_rows=n_rows, n_effective=n_rows) for v, p in given.items()}
    kinds = choose_kinds(settings, list(profiles.values()), is_whole)
    recipes = [_customised(settings, kind, profiles[kind.view]) for kind in kinds]
    _check_size(settings, [r for r in recipes if isinstance(r, TransformerRecipe)], given)
    return [r.with_sample(prepared.sample[r.view], profiles[r.view].code_counts) for r in recipes]


def make_probe(prepared: Prepared) -> Recipe:
    profile = describe(prepared, TABLE)
    return probe(profile).with_sample(prepared.sample[TABLE], profile.code_counts)


def _customised(settings: Settings, recipe: Recipe, profile: Profile) -> Recipe:
    """A value that the user sets holds for every Transformer, also within another family."""
    if isinstance(recipe, TransformerRecipe):
        return _apply(settings, recipe, profile)
    if isinstance(recipe, RowAttentionRecipe):
        encoder = replace(recipe.encoder, kind=recipe.kind, view=recipe.view)
        return replace(recipe, encoder=_apply(settings, encoder, profile))
    if isinstance(recipe, LevelRecipe | SelectionRecipe):
        # Workers get this, and need no function or estimator among the settings.
        plain = replace(settings, beta=None, text_embedder=None, random_state=None)
        design = partial(_designed, plain, recipe.kind, recipe.design, profile)
        return replace(recipe, design=design)
    return recipe.within(settings.max_time or math.inf)


def _designed(
    settings: Settings, kind: str, design: Design, profile: Profile, code_counts: Array
) -> TransformerRecipe:
    recipe = replace(design(code_counts), kind=kind, view=TABLE)
    return _apply(settings, recipe, profile.of_table(code_counts))


def needs_of(settings: Settings, is_whole: bool) -> Needs:
    """The paper's encoding has no levels and no flags for gaps, and filters have no levels."""
    is_papers = settings.preset == "paper" or settings.encoding == "fixed"
    return Needs(is_papers or settings.encoding == "window", not is_papers, is_whole)


def _apply(s: Settings, kind: TransformerRecipe, profile: Profile) -> TransformerRecipe:
    a, n = _architecture(s, kind.architecture, profile), profile.n_rows
    radius = 0.5 * math.sqrt(n_weights(a))  # each weight may move by a half
    if s.solver == "pgd":
        n_steps = max(round(min(4 * n**0.5, 2 * WORK / (n * multiply_adds(a)))), PGD_STEPS)
        kind = replace(kind, n_steps=n_steps, learning_rate=None)
        if a.has_paper_encoding:  # near the start, but with room for each output and for more rows
            # Tokens that resemble their neighbours span few directions, and are harder to overfit.
            smoothness = 1 if s.init == "random" else max(profile.smoothness, 0)
            room = (1 + smoothness / 2) * math.sqrt(a.n_outputs)
            radius = max(room * max(n / 1000, 1) ** 0.25, FREE_RADIUS)
    elif s.radius == 0:
        kind = replace(kind, n_steps=1)  # steps could not move the networks
    return replace(
        kind,
        architecture=a,
        n_steps=s.n_steps or kind.n_steps,
        stops=kind.stops and s.n_steps is None,
        learning_rate=s.learning_rate or kind.learning_rate,
        batch_size=s.batch_size or kind.batch_size,
        init_scale=s.init_scale,
        radius=radius if s.radius is None else s.radius,
    )


def _architecture(s: Settings, a: Architecture, profile: Profile) -> Architecture:
    a = replace(a, encoding=s.encoding or ("fixed" if s.preset == "paper" else a.encoding))
    if s.preset == "paper" and a.has_paper_encoding and profile.n_channels + profile.longest > 8:
        a = replace(a, n_heads=1)  # each head adds that much width
    n_heads = s.n_heads or math.gcd(a.n_heads, s.d_model or 0)
    d_model, length = s.d_model or a.d_model, profile.length
    if a.has_paper_encoding:
        a = replace(a, group=1, window=1, stride=1, per_position=False, missing_flags=False)
        d_model, length = _fixed_width(n_heads, s.d_model, profile), profile.longest
    else:
        a = replace(a, max_length=max(MAX_ATTENDED * a.group, 2 * length))
    return replace(
        a,
        attention=s.attention,
        readout=s.readout or a.readout,
        layer_norm=a.layer_norm if s.layer_norm is None else s.layer_norm,
        n_layers=s.n_layers or max(a.n_layers, int(s.shapes_networks)),
        n_heads=n_heads,
        d_model=d_model + -d_model % n_heads,
        d_key=s.d_key or a.d_key,
        d_ff=s.d_ff or a.d_ff,
        d_readout=s.d_readout or a.d_readout,
        n_tokens=-(-length // a.group),
    )


def _fixed_width(n_heads: int, d_model: int | None, profile: Profile) -> int:
    """d_model = h * I, where the paper asks for I >= d + l + 4."""
    per_head = profile.n_channels + profile.longest + 4
    if d_model and d_model < n_heads * per_head:
        raise ValueError(
            f"d_model={d_model} is too small for encoding='fixed' (the default of preset='paper'), "
            f"which needs n_heads * (d + l + 4) = {n_heads} * {per_head} = {n_heads * per_head}. "
            "Raise d_model, lower n_heads, or leave d_model at 'auto'."
        )
    return d_model or n_heads * per_head


def _check_size(
    settings: Settings, recipes: list[TransformerRecipe], profiles: dict[str, Profile]
) -> None:
    """Refuse what cannot fit in memory, and warn of what will take hours, before starting."""
    n_networks, is_pgd = settings.n_networks, settings.solver == "pgd"
    size = work = 0.0
    for recipe in recipes:
        a, profile = recipe.architecture, profiles[recipe.view]
        working = (1 if is_pgd else recipe.batch_size) * floats_per_row(a, profile.longest)
        n_held, forward = n_networks, float(recipe.multiply_adds(profile.n_rows) * n_networks)
        if is_pgd:  # it keeps every network's outputs, and the path of w
            working += n_networks * (profile.n_rows * a.n_outputs + 4 * recipe.n_steps)
            if a.has_paper_encoding and not (settings.learning_rate and recipe.radius):
                n_held = min(n_networks, MAX_MATERIALISED)  # the others stay seeds
            passes = n_networks / 3 + recipe.n_steps * n_held * (recipe.radius > 0)
            forward = passes * profile.n_rows * multiply_adds(a)
        # "pgd" also holds the gradient, the proposed weights and the best weights.
        size = max(size, 4 * (n_held * n_weights(a) * (5 if is_pgd else 2) + working))
        work += 6 * forward / len(recipes)
    if any(recipe.architecture.has_paper_encoding for recipe in recipes):
        remedy = (
            "Lower n_networks or n_steps, set a larger token_dim, or use preset='practical'. The "
            f"paper's encoding='fixed' grows with the number of tokens, here {profile.longest}."
        )
    else:
        remedy = "Lower n_networks, n_steps, d_model or batch_size, or reduce the width of X."
    if size > MEMORY_LIMIT:
        raise ValueError(
            f"These n_networks={n_networks} networks would need about {size / 2**30:.1f} GiB of "
            f"memory, and the limit is {MEMORY_LIMIT >> 30} GiB. {remedy}"
        )
    if work > SLOW_FIT and not settings.max_time:
        warn(f"This fit takes about {work:.0e} operations, which is hours on one core. {remedy}")
