"""
Looking inside a model of digits
================================

Fit the bundled handwritten digits (Alpaydin and Kaynak), then see how training went, which networks
count, which lines of an image decided its label, and where the heads looked.
"""

# sphinx_gallery_thumbnail_number = 2
import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from sktransformer import OverparamTransformerClassifier
from sktransformer.inspection import (
    AttentionDisplay,
    OuterWeightsDisplay,
    TrainingCurveDisplay,
    token_importances,
)

digits = load_digits()  # the images are (n, 8, 8): 8 tokens, each a line of 8 pixels
X_train, X_test, y_train, y_test = train_test_split(
    digits.images, digits.target, stratify=digits.target, random_state=0
)
# The other kinds of network have no attention to look at.
clf = OverparamTransformerClassifier(n_networks=8, kinds="transformers", n_jobs=-1, random_state=0)
clf.fit(X_train, y_train)
print(f"Test accuracy: {clf.score(X_test, y_test):.1%}")

# %%
# Training and outer weights
# --------------------------
# The practical preset tries several kinds of network, and weighs them on held-out rows.

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
TrainingCurveDisplay.from_estimator(clf, ax=left)
OuterWeightsDisplay.from_estimator(clf, ax=right)
plt.show()

# %%
# Which lines decided
# -------------------
# A line's importance is how far the log-odds of the predicted digit fall when it is replaced by
# that line of the mean training image. Blue supports the prediction, and orange opposes it.

images = X_test[:6]
importances = token_importances(clf, images, background=X_train)
figure, axes = plt.subplots(2, 6, figsize=(9, 4), layout="constrained")
for image, label, values, (picture, bars) in zip(
    images, clf.predict(images), importances, axes.reshape(-1, 2), strict=True
):
    picture.imshow(image, cmap="gray_r", aspect="auto")
    picture.set(title=f"Predicted {label}", xticks=[], yticks=[])
    bars.barh(range(8), values, color=["tab:blue" if v >= 0 else "tab:orange" for v in values])
    bars.axvline(0, color="black", linewidth=0.8)
    bars.set(xlim=(min(importances.min(), 0), importances.max()), ylim=(7.5, -0.5), yticks=[])
    bars.spines[["left", "top", "right"]].set_visible(False)
plt.show()

# %%
# Where the heads looked
# ----------------------
# Under hard-max, each head picks one token for each query. These are two heads of the network with
# the largest outer weight, and the mean of all its heads, on the first image.

figure, axes = plt.subplots(1, 3, figsize=(10, 3.7), layout="constrained")
for head, ax in zip([0, 1, None], axes, strict=True):
    AttentionDisplay.from_estimator(clf, images, head=head, ax=ax, colorbar=False, vmax=1)
plt.show()
