"""
Excess risk beside the paper's bounds
=====================================

The paper bounds the excess risk by a power of n whose exponent does not depend on the number of
tokens, and doubles under a margin condition. On a problem whose posterior is known, the excess risk
can be computed and set beside those bounds.

This is a small version of the studies in :doc:`/theory`, with tiny networks and two seeds. The
bounds are upper bounds, under constants that we do not use: an experiment cannot prove them.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier

from sktransformer import OverparamTransformerClassifier
from sktransformer.datasets import make_hierarchical_classification
from sktransformer.metrics import excess_risk, rate_exponent

PROBLEM = {"token_dim": 2, "smoothness": 2, "order": 2}  # the posterior reads two tokens
NETWORKS = {"n_networks": 2, "token_dim": 2, "n_layers": 1, "d_ff": 16, "d_readout": 16}
MODELS = {
    "paper": lambda seed: OverparamTransformerClassifier(
        preset="paper", n_steps=100, random_state=seed, **NETWORKS
    ),
    "practical": lambda seed: OverparamTransformerClassifier(
        n_steps=400, d_model=16, random_state=seed, **NETWORKS
    ),
    "nearest neighbours": lambda seed: GridSearchCV(
        KNeighborsClassifier(), {"n_neighbors": [3, 9, 27]}, cv=3
    ),
    "MLP": lambda seed: MLPClassifier(
        learning_rate_init=0.01, early_stopping=True, n_iter_no_change=30, random_state=seed
    ),
}


def mean_excess_risk(name, n_rows, **problem):
    X_test, _, posterior = make_hierarchical_classification(
        3000, return_posterior=True, random_state=100, **PROBLEM, **problem
    )
    risks = []
    for seed in range(2):
        X, y = make_hierarchical_classification(n_rows, random_state=seed, **PROBLEM, **problem)
        risks.append(excess_risk(posterior, MODELS[name](seed).fit(X, y).predict(X_test)))
    return np.mean(risks)


# %%
# More rows
# ---------
# Noise-free labels satisfy the margin condition. The dashed line has the bound's slope, without its
# logarithmic factor; its height is arbitrary.

sizes = np.array([100, 300, 1000])
figure, axes = plt.subplots(1, 2, figsize=(9, 3.8), sharey=True, layout="constrained")
for ax, margin in zip(axes, [False, True], strict=True):
    for name in ("paper", "practical"):
        risks = [mean_excess_risk(name, n, noise=0 if margin else 0.25) for n in sizes]
        slope = np.polyfit(np.log(sizes), np.log(risks), 1)[0]
        ax.loglog(sizes, risks, "o-", label=f"{name}: slope {slope:.2f}")
    exponent = rate_exponent([(PROBLEM["smoothness"], PROBLEM["order"])], margin=margin)
    bound = 1.3 * risks[0] * (sizes / sizes[0]) ** -exponent
    ax.loglog(sizes, bound, "k--", label=f"bound: slope {-exponent:.2f}")
    ax.set(title="Noise-free labels" if margin else "Noisy labels", xlabel="Training rows")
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
for name in MODELS:
    risks = [mean_excess_risk(name, 300, n_tokens=2 + extra) for extra in irrelevant]
    ax.plot(irrelevant, risks, "o-", label=name)
ax.set(xlabel="Irrelevant tokens", ylabel="Excess risk with 300 rows", xticks=irrelevant)
ax.set_ylim(bottom=0)
ax.legend()
plt.show()
