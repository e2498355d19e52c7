"""
Series of different lengths
===========================

A list of ``(length, channels)`` arrays goes straight into ``fit``, with no padding or resampling.
Each of these generated series has two channels of noise and, somewhere in the first, one short
event. The class is the event's shape.
"""

import matplotlib.pyplot as plt
import numpy as np

from sktransformer import OverparamTransformerClassifier
from sktransformer.inspection import TokenImportanceDisplay

EVENTS = {
    "peak": 3 * np.hanning(10),
    "dip": -3 * np.hanning(10),
    "wave": 2.5 * np.sin(np.linspace(0, 4 * np.pi, 10)),
}
rng = np.random.default_rng(0)

X, y, starts = [], rng.choice(list(EVENTS), 500), []
for label in y:
    series = rng.normal(0, 0.5, (rng.integers(25, 60), 2))
    starts.append(rng.integers(len(series) - 10))
    series[starts[-1] : starts[-1] + 10, 0] += EVENTS[label]
    X.append(series)

clf = OverparamTransformerClassifier(n_networks=4, n_steps=400, random_state=0)
clf.fit(X[:300], y[:300])
print(f"Test accuracy: {clf.score(X[300:], y[300:]):.1%}")

# %%
# One array padded with trailing NaN means the same as the list.

padded = np.full((200, 60, 2), np.nan)
for row, series in zip(padded, X[300:], strict=True):
    row[: len(series)] = series
same = np.allclose(clf.predict_proba(padded), clf.predict_proba(X[300:]))
print(f"Same probabilities from the padded array: {same}")

# %%
# Below are a test series of each class, with its event shaded, and the importance of each time
# step. Neighbouring steps repeat each other's evidence, so ``max_blocks`` replaces several at once.

figure, axes = plt.subplots(
    2, 3, figsize=(10, 4.8), sharex="col", sharey="row", layout="constrained"
)
for label, (top, bottom) in zip(EVENTS, axes.T, strict=True):
    row = 300 + list(y[300:]).index(label)
    top.plot(X[row][:, 0], color="black")
    top.plot(X[row][:, 1], color="darkgray", linewidth=1)
    top.set_title(f"A {label}, in {len(X[row])} steps")
    TokenImportanceDisplay.from_estimator(clf, X, row=row, max_blocks=12, ax=bottom)
    for ax in (top, bottom):
        ax.axvspan(starts[row] - 0.5, starts[row] + 9.5, color="gold", alpha=0.25, zorder=0)
        ax.label_outer()
plt.show()
