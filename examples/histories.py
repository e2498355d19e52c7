"""
From a table of events to an explained prediction
=================================================

Each of these generated customers has a plan, and a history of orders, calls and complaints at
irregular times. Customers tend to leave if their last complaint was never followed by a call, and
more so on the basic plan. The model gets the raw events, and no hand-made aggregates.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sktransformer import OverparamTransformerClassifier
from sktransformer.inspection import feature_importances, shap_values

rng, n_customers, n_events = np.random.default_rng(0), 1000, 6000
customers = pd.DataFrame(
    {"plan": rng.choice(["basic", "plus"], n_customers), "age": rng.integers(18, 80, n_customers)}
)
events = pd.DataFrame(
    {
        "id": rng.integers(n_customers, size=n_events),
        "step": rng.choice(["order", "call", "complaint"], n_events, p=[0.6, 0.2, 0.2]),
        "amount": rng.lognormal(3, 1, n_events).round(2),
        "at": pd.Timestamp("2024") + pd.to_timedelta(rng.integers(8760, size=n_events), "h"),
    }
).sort_values("at")
events["amount"] = events["amount"].where(events["step"] == "order")

last_contact = events[events["step"] != "order"].groupby("id")["step"].last()
is_unanswered = last_contact.reindex(customers.index) == "complaint"
risk = np.where(is_unanswered, np.where(customers["plan"] == "basic", 0.95, 0.7), 0.05)
y = rng.random(n_customers) < risk
events.head()

# %%
# One join gives each customer a list for each field of an event. A customer without events gets
# missing cells, which is fine.

X = customers.join(events.groupby("id").agg(list))
X_train, X_test, y_train, y_test = X[:750], X[750:], y[:750], y[750:]

clf = OverparamTransformerClassifier(n_networks=4, random_state=0).fit(X_train, y_train)
print(f"Test accuracy: {clf.score(X_test, y_test):.1%}")
print(f"Best possible: {np.mean((risk[750:] > 0.5) == y_test):.1%}")

# %%
# Permutation importances name the fields that matter over all customers. Shapley values explain one
# prediction, here for the customer most likely to leave, and divide it among the events.

overall = feature_importances(clf, X_test, y_test, scoring="neg_log_loss", random_state=0)
customer = X_test.iloc[[clf.predict_proba(X_test)[:, 1].argmax()]]
shares = shap_values(clf, customer, background=X_train[:50]).events["step"][0]
steps, times = customer["step"].item(), customer["at"].item()
labels = [f"{time:%d %b}: {step}" for step, time in zip(steps, times, strict=True)]

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
left.barh(overall.feature_names, overall.importances_mean)
left.set(title="All customers", xlabel="Rise in log-loss when shuffled")
right.barh(range(len(labels)), shares, tick_label=labels, color=np.where(shares > 0, "C3", "C0"))
right.set(title="One customer's events", xlabel="Share in the log-odds of leaving")
for ax in (left, right):
    ax.invert_yaxis()
plt.show()
