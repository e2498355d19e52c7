"""
Excess risk beside the paper's bounds
=====================================

The paper bounds the excess risk by a power of n whose exponent does not depend on the number of
tokens, and doubles under a margin condition. On a problem whose posterior is known, the excess risk
can be computed and set beside those bounds.

This is a small version of the studies in :doc:`/theory`, with fewer networks and two seeds. The
bounds are upper bounds, under constants that we do not use: an experiment cannot prove them.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import logit
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

from sktransformer import OverparamTransformerClassifier
from sktransformer.datasets import make_hierarchical_classification
from sktransformer.metrics import excess_risk, rate_exponent

PROBLEM = {"token_dim": 2, "smoothness": 2, "order": 2}  # the posterior reads two tokens


def paper(n_rows, seed):
    """The networks grow in number with the rows, and stay near their random start."""
    return OverparamTransformerClassifier(
        n_rows // 4, preset="paper", token_dim=2, radius=0.5, init="random", random_state=seed
    )


def neighbours(n_rows, seed):
    return GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [3, 9, 27]}, cv=3)


def new_rows(**problem):
    return make_hierarchical_classification(
        3000, return_posterior=True, random_state=100, **PROBLEM, **problem
    )


def mean_excess_risk(build, n_rows, **problem):
    X_test, _, posterior = new_rows(**problem)
    risks = []
    for seed in range(2):
        X, y = make_hierarchical_classification(n_rows, random_state=seed, **PROBLEM, **problem)
        risks.append(excess_risk(posterior, build(n_rows, seed).fit(X, y).predict(X_test)))
    return np.mean(risks)


# %%
# More rows
# ---------
# The margin condition asks for log-odds beyond log(n) / 3 on all but a share n ** (-1/3) of the
# rows. The log-odds are a smooth score over ``noise``, so a noise that falls with n meets it.

score = np.abs(logit(new_rows(noise=1)[2]))


def noise_for_margin(n):
    return np.quantile(score, 0.9 * n ** (-1 / 3)) / (np.log(n) / 3)


# %%
# The dashed line has the bound's slope, without its logarithmic factor; its height is arbitrary.

sizes = np.array([200, 600, 1800])
figure, axes = plt.subplots(1, 2, figsize=(9, 3.8), sharey=True, layout="constrained")
for ax, margin in zip(axes, [False, True], strict=True):
    noises = [noise_for_margin(n) if margin else 0.25 for n in sizes]
    risks = [mean_excess_risk(paper, n, noise=v) for n, v in zip(sizes, noises, strict=True)]
    slope = np.polyfit(np.log(sizes), np.log(risks), 1)[0]
    ax.loglog(sizes, risks, "o-", label=f"measured: slope {slope:.2f}")
    exponent = rate_exponent([(PROBLEM["smoothness"], PROBLEM["order"])], margin=margin)
    bound = 1.3 * risks[0] * (sizes / sizes[0]) ** -exponent
    ax.loglog(sizes, bound, "k--", label=f"bound: slope {-exponent:.2f}")
    ax.set(title="Margin condition" if margin else "One posterior", xlabel="Training rows")
    ax.set_xticks(sizes, sizes)
    ax.set_xticks([], minor=True)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_formatter("{x:g}")
    ax.legend()
axes[0].set_ylabel("Excess risk")
plt.show()

# %%
# Irrelevant tokens
# -----------------
# Tokens of pure noise leave the bound's exponent as it is. They may still change its constant.

irrelevant = [0, 4, 12]
figure, ax = plt.subplots(figsize=(6, 3.8), layout="constrained")
for build in paper, neighbours:
    risks = [mean_excess_risk(build, 800, n_tokens=2 + extra) for extra in irrelevant]
    ax.plot(irrelevant, risks, "o-", label=build.__name__)
ax.set(xlabel="Irrelevant tokens", ylabel="Excess risk with 800 rows", xticks=irrelevant)
ax.set_ylim(bottom=0)
ax.legend()
plt.show()
