"""Fitting one contender on one split, and measuring it."""

import time

from threadpoolctl import threadpool_limits


def measure(contender, data, seed=0):
    """The figures of one fit: those of `Contender.score`, and the seconds that it took."""
    data = contender.prepare(data)
    model = contender.build(data)
    if seed:  # every contender is built with the seed 0
        model.set_params(**{name: seed for name in model.get_params() if "random_state" in name})
    with threadpool_limits(1):
        started = time.process_time()
        contender.fit(model, data)
        seconds = time.process_time() - started
        return contender.score(model, data) | {"seconds": seconds}
