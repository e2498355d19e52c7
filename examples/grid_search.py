"""
Grid search over K, beta and steps
==================================

The paper's estimator has three quantities that grow with the number of rows: the number of
networks K, the truncation level beta, and the number of gradient steps. They are the parameters
``n_networks``, ``beta`` and ``n_steps``, and ``GridSearchCV`` tunes them like any others. Here the
networks stay near their random start, as in the paper's analysis.
"""

import matplotlib.pyplot as plt
from sklearn.model_selection import GridSearchCV

from sktransformer import OverparamTransformerClassifier
from sktransformer.datasets import make_hierarchical_classification

X, y = make_hierarchical_classification(600, n_tokens=4, token_dim=2, random_state=0)

clf = OverparamTransformerClassifier(preset="paper", token_dim=2, radius=0.3, random_state=0)
grid = {"beta": [0.5, 2, 8], "n_networks": [4, 32, 256], "n_steps": [2, 10, 80]}
search = GridSearchCV(clf, grid, scoring="neg_log_loss", cv=3).fit(X, y)
print(f"Best parameters: {search.best_params_}")

# %%
# The search tries the grid in the alphabetical order of its names, so its scores reshape to
# (beta, n_networks, n_steps). Each panel has the least loss over the other two parameters.

losses = -search.cv_results_["mean_test_score"].reshape(3, 3, 3)
figure, axes = plt.subplots(1, 3, figsize=(9, 3), sharey=True, layout="constrained")
for axis, name in enumerate(sorted(grid)):
    least = [losses.take(place, axis).min() for place in range(3)]
    axes[axis].plot([str(value) for value in grid[name]], least, "o-")
    axes[axis].set_xlabel(name)
    axes[axis].grid(alpha=0.3)
axes[0].set_ylabel("Cross-validated log-loss")
plt.show()
