"""
Grid search over K, beta and steps
==================================

The paper's estimator has three quantities that grow with the number of rows: the number of
networks K, the truncation level beta, and the number of gradient steps. They are the parameters
``n_networks``, ``beta`` and ``n_steps``, and ``GridSearchCV`` tunes them like any others.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, StratifiedKFold, train_test_split

from sktransformer import OverparamTransformerClassifier

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

grid = {"beta": [0.5, 2, 10], "n_networks": [1, 4], "n_steps": [25, 100, 400]}
search = GridSearchCV(
    OverparamTransformerClassifier(token_dim=8, random_state=0),
    grid,
    cv=StratifiedKFold(2, shuffle=True, random_state=0),
)
search.fit(X_train, y_train)
print(f"Best parameters: {search.best_params_}")
print(f"Test accuracy: {search.score(X_test, y_test):.1%}")

# %%
# The search tries the grid in the alphabetical order of its names, so its scores reshape to
# (beta, n_networks, n_steps). For a larger search, give ``GridSearchCV`` the ``n_jobs``.

scores = search.cv_results_["mean_test_score"].reshape([len(grid[name]) for name in sorted(grid)])
figure, axes = plt.subplots(1, 2, figsize=(8, 3.5), sharey=True, layout="constrained")
for k, ax in enumerate(axes):
    for b, beta in enumerate(grid["beta"]):
        ax.semilogx(grid["n_steps"], scores[b, k], "o-", label=f"beta={beta}")
    ax.set(title=f"n_networks={grid['n_networks'][k]}", xlabel="n_steps")
    ax.set_xticks(grid["n_steps"], grid["n_steps"])
    ax.minorticks_off()
    ax.grid(alpha=0.3)
axes[0].set_ylabel("Cross-validated accuracy")
axes[1].legend()
plt.show()
