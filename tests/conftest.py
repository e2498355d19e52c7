"""Settings that every test shares."""

import helpers  # noqa: F401, for the engine that it chooses
import numpy as np
import pytest


@pytest.fixture(autouse=True)
def seeded_global_generator():
    """``random_state=None`` draws from this generator, and no test may depend on luck."""
    np.random.seed(0)  # noqa: NPY002
