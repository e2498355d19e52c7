"""
A credit model that can be signed off
=====================================

From a raw frame to a model in which a higher debt never lowers the risk, its summary, one
explained decision, and an ONNX graph. The applicants are made up.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.model_selection import FixedThresholdClassifier

from sktransformer import OverparamTransformerClassifier
from sktransformer.export import to_onnx
from sktransformer.inspection import shap_values, summary

rng = np.random.default_rng(0)
n = 1000
income = rng.lognormal(10.5, 0.5, n)
debt = rng.lognormal(9, 0.8, n)
grade = rng.integers(4, size=n)
X = pd.DataFrame(
    {
        "applicant": [f"A{number}" for number in range(n)],
        "income": np.where(rng.random(n) < 0.05, "?", [f"${value:,.0f}" for value in income]),
        "debt": debt.round(2),
        "grade": pd.Categorical.from_codes(grade, ["D", "C", "B", "A"], ordered=True),
        "purpose": rng.choice(["car", "home", "study"], n),
    }
)
risk = 1.5 * np.log(debt / income) - 0.6 * grade + (X["purpose"] == "car") + 1.5
defaulted = risk + rng.logistic(size=n) > 0

# %%
# The constraints hold for every applicant. The threshold refuses a risk of 30% or more.

clf = OverparamTransformerClassifier(
    monotonic_cst={"debt": 1, "income": -1, "grade": -1}, random_state=0
)
decision = FixedThresholdClassifier(clf, threshold=0.3).fit(X, defaulted)
print(summary(decision))

# %%
# On the left, the risk of eight applicants if their debt were other than it is. On the right, why
# the first one's risk differs from that of a typical applicant.

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
debts = np.geomspace(1000, 60_000, 50)
for row in range(8):
    changed = X.iloc[[row] * len(debts)].assign(debt=debts)
    left.semilogx(debts, decision.predict_proba(changed)[:, 1])
left.set(xlabel="debt", ylabel="probability of default")

shares = shap_values(decision, X[:1], background=X[:100])
right.barh(shares.feature_names, shares.values[0])
right.set_xlabel("share of the log-odds")
plt.show()

# %%
# The graph holds the threshold, and no applicant.

graph = to_onnx(decision)
print([given.name for given in graph.graph.input], f"{graph.ByteSize() / 1e6:.1f} MB")
