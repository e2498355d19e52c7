"""The best outer weights for fixed networks, by another method than the estimator's."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

TOLERANCE = 1e-4  # by which the loss found may exceed the least
NEW_NETWORKS = 16  # in each round
MAX_ROUNDS = 200


def least_loss(outputs, chances):
    """The least logistic loss over the sub-simplex, for (n, K) outputs and each row's P(Y = 1).

    Each round solves the problem for the networks in use and a few promising ones. The loss is
    convex, so its tangent at the best corner bounds how far from the least it still is.
    """
    w = np.zeros(outputs.shape[1])
    for _ in range(MAX_ROUNDS):
        loss, gradient = _loss(w, outputs, chances)
        if gradient @ w - min(gradient.min(), 0) < TOLERANCE:
            return loss
        used = np.union1d(np.flatnonzero(w > 1e-12), np.argsort(gradient)[:NEW_NETWORKS])
        w[used] = minimize(
            _loss,
            w[used],
            args=(outputs[:, used], chances),
            jac=True,
            method="SLSQP",
            bounds=[(0, 1)] * len(used),
            constraints={
                "type": "ineq",
                "fun": lambda w: 1 - w.sum(),
                "jac": lambda w: -np.ones_like(w),
            },
            options={"ftol": 1e-13, "maxiter": 500},
        ).x
    raise RuntimeError("The best mixture was not found.")


def _loss(w, outputs, chances):
    scores = outputs @ w
    loss = np.mean(np.logaddexp(0, scores) - chances * scores)
    return loss, (expit(scores) - chances) @ outputs / len(scores)
