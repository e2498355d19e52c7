"""
Many networks, truncation and the ball
======================================

In the paper's analysis, more networks do not loosen the bound on the generalisation error, because
the outer weights sum to at most 1. This example changes one parameter at a time on 100 noisy rows:
the number of networks, the truncation level, the radius of the ball, and the kind of attention.

It has tiny networks and two seeds. The studies in :doc:`/theory` go further.
"""

import matplotlib.pyplot as plt
import numpy as np

from sktransformer import OverparamTransformerClassifier
from sktransformer.datasets import make_hierarchical_classification
from sktransformer.metrics import excess_risk

N_ROWS = 100
SHARED = {"n_networks": 2, "token_dim": 2, "n_layers": 1, "d_ff": 16, "d_readout": 16}
PRESETS = {"paper": {"n_steps": 60}, "practical": {"n_steps": 150, "d_model": 16}}
STUDIES = {
    "n_networks": [1, 4, 16, 64],
    "beta": [0.03, 0.3, 3, 30],
    "radius": [0, 0.3, 3, 30],
    "attention": ["hardmax", "softmax"],
}
X_test, _, posterior = make_hierarchical_classification(
    2000, return_posterior=True, random_state=100
)


def fit(preset, seed, **changes):
    parameters = SHARED | PRESETS[preset] | changes
    clf = OverparamTransformerClassifier(preset=preset, random_state=seed, **parameters)
    return clf.fit(*make_hierarchical_classification(N_ROWS, random_state=seed))


n_weights = sum(array.size for array in fit("paper", 0).network_weights(0).values())
print(f"64 of the paper's networks have {64 * n_weights // N_ROWS} parameters for each row.")

# %%
# Lines join the means, and dots are single seeds. ``radius=0`` trains the outer weights alone.

figure, axes = plt.subplots(2, 2, figsize=(8, 6), sharey=True, layout="constrained")
for ax, (name, values) in zip(axes.flat, STUDIES.items(), strict=True):
    labels = [str(value) for value in values]
    for preset in PRESETS:
        fits = [[fit(preset, seed, **{name: value}) for seed in range(2)] for value in values]
        risks = [[excess_risk(posterior, clf.predict(X_test)) for clf in row] for row in fits]
        (line,) = ax.plot(labels, np.mean(risks, axis=1), label=preset)
        ax.plot(labels, risks, ".", color=line.get_color())
    ax.set_xlabel(name)
    ax.margins(x=0.15)
    ax.grid(alpha=0.3)
for ax in axes[:, 0]:
    ax.set(ylabel="Excess risk", ylim=(0, None))
axes[0, 0].legend()
plt.show()
