"""
A forecast, and the rows behind it
==================================

Twenty shops have generated sales, each with its own size, week and wandering level. We forecast
two weeks ahead, with no hand-made lags.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sktransformer import OverparamTransformerRegressor, inspection

rng = np.random.default_rng(0)
days = pd.date_range("2024-01-01", periods=200)
X = pd.MultiIndex.from_product([days, range(20)], names=["day", "shop"]).to_frame(index=False)
X["on_offer"] = rng.random(len(X)) < 0.15
weeks = rng.normal(0, 0.3, (7, 20))[days.day_of_week]
levels = np.log(np.geomspace(20, 20_000, 20)) + rng.normal(0, 0.02, (200, 20)).cumsum(axis=0)
sales = rng.poisson(np.exp(weeks + levels).ravel() * (1 + 0.5 * X["on_offer"]))

is_past = X["day"] < days[-14]
past, future = X[is_past], X[~is_past]

model = OverparamTransformerRegressor(
    time_feature="day", series_features=["shop"], horizon=14, random_state=0
)
model.fit(past, sales[is_past])
print(inspection.summary(model))

# %%
# The upper panel has one shop's forecast. The lower one has the attention that its last day paid
# to each earlier day.

shop = future[future["shop"] == 7]
shown = X[(X["shop"] == 7) & (X["day"] > days[-80])]
attended = inspection.attended_rows(model, shop[-1:], n_rows=20)

figure, (upper, lower) = plt.subplots(
    2, sharex=True, figsize=(9, 5), height_ratios=[3, 1], layout="constrained"
)
upper.plot(shown["day"], sales[shown.index], ".-", color="gray", linewidth=0.7, label="sales")
upper.plot(shop["day"], model.predict(shop), label="forecast")
upper.fill_between(shop["day"], *model.predict_interval(shop).T, alpha=0.3, label="90% interval")
upper.set(ylabel="Sales")
upper.legend(loc="upper left", ncols=3)
lower.bar(past["day"].iloc[attended.indices[0]], attended.attention[0])
lower.set(ylabel="Attention")
figure.autofmt_xdate()
plt.show()
