"""One recipe for each kind of network that a fit tries, with the user's settings applied."""

from dataclasses import replace

from .._checks import warn
from .._data.column_types import Needs
from .._data.preparation import Prepared
from .._families.profile import Profile, describe
from .._families.recipe import Recipe, has_teachers
from .._families.transformer.encoding import floats_per_row
from .._families.transformer.seeded import MAX_MATERIALISED
from .._families.transformer.training import TransformerRecipe
from .._families.transformer.weights import multiply_adds, n_weights
from .._settings import Settings
from .kinds import choose_kinds

MEMORY_LIMIT = 4 << 30  # bytes of weights and working space
SLOW_FIT = 2e14  # floating-point operations: about an hour on one core
# Up to all of these, a fit takes a few seconds in NumPy.
SMALL_VALUES = 4000  # in X
SMALL_STEPS = 5000  # of all networks together
SMALL_WORK = 4e9  # multiply-adds of their forward passes
STREAM_ROWS = 20_000  # a stream's networks are sized for at least so many


def make_recipes(settings: Settings, prepared: Prepared, is_stream: bool = False) -> list[Recipe]:
    given = {view: describe(prepared, view) for view in prepared.sample}
    profiles = given
    if is_stream:
        n_rows = max(prepared.n_distinct, STREAM_ROWS)
        profiles = {view: replace(given[view], n_rows=n_rows, n_effective=n_rows) for view in given}
    recipes = choose_kinds(settings, list(profiles.values()), is_stream)
    if settings.n_networks == 1 and not has_teachers(settings, recipes):
        recipes = recipes[:1]  # the first kind always has a network, so no other could
    recipes = [recipe.with_settings(settings, profiles[recipe.view]) for recipe in recipes]
    transformers = [recipe for recipe in recipes if isinstance(recipe, TransformerRecipe)]
    _check_size(settings, transformers, given)
    return [
        recipe.with_sample(prepared.sample[recipe.view], profiles[recipe.view].code_counts)
        for recipe in recipes
    ]


def is_small(settings: Settings, prepared: Prepared, recipes: list[Recipe]) -> bool:
    """Whether NumPy is done about as soon as numba could load.

    The size alone decides, so that a model does not depend on what has been compiled.
    """
    data = prepared.data
    views = [view for rows in (data.train, data.validation) if rows for view in rows.rows.values()]
    if sum(view.lengths.sum() * view.values.shape[1] for view in views) > SMALL_VALUES:
        return False
    for recipe in recipes:
        if isinstance(recipe, TransformerRecipe):
            n_steps = settings.n_networks * recipe.n_steps
            n_rows = data.train.n_rows if settings.solver == "pgd" else recipe.batch_size
            work = n_steps * n_rows * multiply_adds(recipe.architecture)
            if n_steps > SMALL_STEPS or work > SMALL_WORK:
                return False
    return True


def needs_of(settings: Settings, is_stream: bool) -> Needs:
    """The paper's encoding has no levels and no flags for gaps, and filters have no levels."""
    has_paper_encoding = settings.preset == "paper" or settings.encoding == "fixed"
    return Needs(
        one_hot=has_paper_encoding or settings.encoding == "window",
        flags_gaps=not has_paper_encoding,
        is_stream=is_stream,
    )


def _check_size(
    settings: Settings, recipes: list[TransformerRecipe], profiles: dict[str, Profile]
) -> None:
    """Refuse what cannot fit in memory, and warn of what will take hours, before starting."""
    if not recipes:
        return
    costs = [_cost(settings, recipe, profiles[recipe.view]) for recipe in recipes]
    n_bytes = max(n_bytes for n_bytes, _ in costs)
    work = sum(work for _, work in costs) / len(costs)
    if any(recipe.architecture.has_paper_encoding for recipe in recipes):
        remedy = (
            "Lower n_networks or n_steps, set a larger token_dim, or use preset='practical'. The "
            "paper's encoding='fixed' grows with the number of tokens, here "
            f"{profiles[recipes[-1].view].longest}."
        )
    else:
        remedy = "Lower n_networks, n_steps, d_model or batch_size, or reduce the width of X."
    if n_bytes > MEMORY_LIMIT:
        raise ValueError(
            f"These n_networks={settings.n_networks} networks would need about "
            f"{n_bytes / 2**30:.1f} GiB of memory, and the limit is {MEMORY_LIMIT >> 30} GiB. "
            f"{remedy}"
        )
    if work > SLOW_FIT and not settings.max_time:
        warn(f"This fit takes about {work:.0e} operations, which is hours on one core. {remedy}")


def _cost(settings: Settings, recipe: TransformerRecipe, profile: Profile) -> tuple[float, float]:
    """The bytes and the operations, were all the networks of this kind."""
    arch = recipe.architecture
    n_networks = settings.n_networks
    row_floats = floats_per_row(arch, profile.longest)
    if settings.solver == "adam":
        floats = 2 * n_networks * n_weights(arch) + recipe.batch_size * row_floats
        forward = float(recipe.multiply_adds(profile.n_rows) * n_networks)
    else:
        n_held = n_networks
        if arch.has_paper_encoding and not (settings.learning_rate and recipe.radius):
            n_held = min(n_networks, MAX_MATERIALISED)  # the others stay seeds
        # "pgd" also holds the gradient, the proposed and the best weights, every network's outputs,
        # and the path of w.
        floats = 5 * n_held * n_weights(arch) + row_floats
        floats += n_networks * (profile.n_rows * arch.n_outputs + 4 * recipe.n_steps)
        passes = n_networks / 3 + (recipe.n_steps * n_held if recipe.radius else 0)
        forward = passes * profile.n_rows * multiply_adds(arch)
    return 4.0 * floats, 6 * forward  # the backward pass costs two forward ones
