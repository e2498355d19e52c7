"""From a kind's own sizes and the user's parameters to a Transformer's architecture."""

import math
from dataclasses import replace

from ..._settings import Settings
from ..profile import Profile
from .architecture import Architecture
from .weights import multiply_adds, n_weights

MAX_ATTENDED = 512  # tokens of a row that is far longer than the training rows
FREE_RADIUS = 2.0  # from which on a network of the paper can learn what it needs
FULL_BATCH_WORK = 1.5e11  # forward multiply-adds under "pgd": half a minute on one core
MIN_FULL_BATCH_STEPS = 120


def shaped(architecture: Architecture, settings: Settings, profile: Profile) -> Architecture:
    """With each size that the user has set. A kind without layers does not get any."""
    is_paper = settings.preset == "paper"
    encoding = settings.encoding or ("fixed" if is_paper else architecture.encoding)
    n_heads = architecture.n_heads
    if is_paper and encoding == "fixed" and profile.n_channels + profile.longest > 8:
        n_heads = 1  # each head adds that much width
    n_heads = settings.n_heads or math.gcd(n_heads, settings.d_model or 0)

    if encoding == "fixed":
        d_model = _fixed_width(n_heads, settings.d_model, profile)
        architecture = replace(
            architecture, group=1, window=1, stride=1, per_position=False, missing_flags=False
        )
    else:
        d_model = n_heads * math.ceil((settings.d_model or architecture.d_model) / n_heads)

    n_layers = architecture.n_layers
    if settings.encoding or settings.solver == "pgd":  # these ask for a Transformer encoder
        n_layers = max(n_layers, 1)
    if n_layers and settings.n_layers:
        n_layers = settings.n_layers
    layer_norm = architecture.layer_norm if settings.layer_norm is None else settings.layer_norm
    return replace(
        architecture,
        encoding=encoding,
        attention=settings.attention,
        readout=settings.readout or architecture.readout,
        layer_norm=layer_norm,
        n_layers=n_layers,
        n_heads=n_heads,
        d_model=d_model,
        d_key=settings.d_key or architecture.d_key,
        d_ff=settings.d_ff or architecture.d_ff,
        d_readout=settings.d_readout or architecture.d_readout,
    )


def completed(architecture: Architecture, profile: Profile) -> Architecture:
    """With the number of tokens that these rows give."""
    if architecture.has_paper_encoding:
        return replace(architecture, n_tokens=profile.longest)
    return replace(
        architecture,
        n_tokens=math.ceil(profile.length / architecture.group),
        max_length=max(MAX_ATTENDED * architecture.group, 2 * profile.length),
    )


def full_batch_steps(architecture: Architecture, profile: Profile) -> int:
    affordable = 2 * FULL_BATCH_WORK / (profile.n_rows * multiply_adds(architecture))
    return max(round(min(4 * profile.n_rows**0.5, affordable)), MIN_FULL_BATCH_STEPS)


def radius(architecture: Architecture, settings: Settings, profile: Profile) -> float:
    if settings.radius is not None:
        return settings.radius
    if settings.solver != "pgd" or not architecture.has_paper_encoding:
        return 0.5 * math.sqrt(n_weights(architecture))  # each weight may move by a half
    # Near the start, but with room for each output and for more rows. Tokens that resemble their
    # neighbours span few directions, and are harder to overfit.
    smoothness = 1 if settings.init == "random" else max(profile.smoothness, 0)
    room = 0.8 * (1 + smoothness / 2) * math.sqrt(architecture.n_outputs)
    return max(room * max(profile.n_rows / 1000, 1) ** 0.25, FREE_RADIUS)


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
