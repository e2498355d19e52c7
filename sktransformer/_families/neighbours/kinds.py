"""The sizes of attention over rows."""

import math
from dataclasses import replace

import numpy as np

from ..family import Family, Kind
from ..profile import Profile
from ..transformer import sizes
from .definition import definition
from .fitting import RowAttentionRecipe
from .member import RowAttention

EMBEDDING_WIDTH = 32
CANDIDATES = 1024  # rows in a batch, to which its queries attend
N_BINS = 8  # few, to keep distances smooth
# Between these limits, a table takes twice the root of its rows in steps.
MIN_STEPS = 60
MAX_STEPS = 400


def neighbours(profile: Profile) -> RowAttentionRecipe:
    """Its encoder is that of the data's own Transformer, without the layers among tokens."""
    n_steps = int(np.clip(2 * math.sqrt(profile.n_rows), MIN_STEPS, MAX_STEPS))
    if profile.is_table:
        encoder = sizes.table(profile, sizes.UNATTENDED_COLUMNS, N_BINS)
        encoder = replace(encoder, n_steps=n_steps, batch_size=CANDIDATES, learning_rate=0.015)
    else:
        if profile.is_embedded:
            encoder = sizes.phrases(profile)
        elif profile.is_signal:
            encoder = sizes.window(profile)
        else:
            encoder = sizes.flat(profile)
        # A sequence costs far more to embed, so its batches are smaller.
        encoder = replace(encoder, n_steps=3 * n_steps, batch_size=CANDIDATES // 8)
    architecture = replace(
        encoder.architecture, n_outputs=EMBEDDING_WIDTH, n_layers=0, n_middle=0, d_readout=128
    )
    encoder = replace(encoder, architecture=architecture, weight_decay=0.3, stops=True)
    return RowAttentionRecipe(encoder=encoder)


FAMILY = Family(
    name=RowAttention.family,
    kinds=[Kind("neighbours", neighbours, lambda p: not p.is_events, lambda p: p.is_table)],
    records={"row attention": RowAttention},
    definition=definition,
)
