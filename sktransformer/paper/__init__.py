"""The estimator of Kohler and Krzyżak (2023), one row at a time, with the paper's equation numbers.

This is the definition, and both engines are tested against it. A network's ``theta`` is a dict as
from ``network_weights``, which you may change. A row is as the networks see it, so standardised
unless ``standardize=False``.
"""

from ._model import mixture, network, trace
from ._training import descend, gradient, loss, project

__all__ = ["descend", "gradient", "loss", "mixture", "network", "project", "trace"]
