"""
Intervals, quantiles and counts
===============================

One fit gives the mean and an interval around it, and one more gives several quantiles. The
generated prices are skewed, and their spread grows with the area.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.metrics import mean_poisson_deviance

from sktransformer import OverparamTransformerRegressor

rng = np.random.default_rng(0)
area = rng.uniform(20, 200, (3000, 1))
price = (50 + 2 * area[:, 0] + 40 * np.sin(area[:, 0] / 15)) * rng.lognormal(0, 0.25, 3000)
X_train, y_train, X_test, y_test = area[:1500], price[:1500], area[1500:], price[1500:]

# %%
# Prices are positive amounts, which the gamma loss suits. The interval comes from the errors on the
# rows that the fit held out.

mean = OverparamTransformerRegressor(4, loss="gamma", random_state=0).fit(X_train, y_train)
low, high = mean.predict_interval(X_test, coverage=0.8).T
print(f"R² of the mean: {mean.score(X_test, y_test):.2f}")
print(f"Test rows within the 80% interval: {np.mean((low <= y_test) & (y_test <= high)):.0%}")

# %%
# A list of quantiles shares one set of networks.

levels = [0.1, 0.5, 0.9]
quantiles = OverparamTransformerRegressor(4, loss="quantile", quantile=levels, random_state=0)
quantiles.fit(X_train, y_train)
print("Test rows below each quantile:", np.mean(y_test[:, None] < quantiles.predict(X_test), 0))

grid = np.linspace(20, 200, 200)[:, None]
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4), sharey=True, layout="constrained")
for ax in left, right:
    ax.plot(X_test, y_test, ".", color="darkgray", markersize=3)
    ax.set(xlabel="Area")
left.fill_between(grid[:, 0], *mean.predict_interval(grid, 0.8).T, alpha=0.3, label="80% interval")
left.plot(grid, mean.predict(grid), label="mean")
left.set(ylabel="Price")
right.plot(grid, quantiles.predict(grid), label=[f"quantile {level}" for level in levels])
left.legend()
right.legend()
plt.show()

# %%
# Counts take the Poisson loss, whose predictions are never negative. Each house was insured for a
# different time, so the target is the rate of claims, and that time is the row's weight.

years = rng.uniform(0.1, 5, 3000)
true_rate = (area[:, 0] / 200) ** 2
claims = rng.poisson(true_rate * years)

rate = OverparamTransformerRegressor(4, loss="poisson", random_state=0)
rate.fit(X_train, (claims / years)[:1500], sample_weight=years[:1500])
for name, predicted in ("model", rate.predict(X_test)), ("true rate", true_rate[1500:]):
    deviance = mean_poisson_deviance(claims[1500:], predicted * years[1500:])
    print(f"Poisson deviance of the {name}: {deviance:.3f}")
