"""
Both presets beside other classifiers
=====================================

The classifier goes wherever a scikit-learn classifier does. Here both presets meet logistic
regression, an MLP and boosting in ``cross_val_score``, on the bundled handwritten digits (Alpaydin
and Kaynak). No model is tuned, and the mixtures have fewer networks than the default 16.
"""

import time

from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sktransformer import OverparamTransformerClassifier

X, y = load_digits(return_X_y=True)

# %%
# ``token_dim=8`` reads the 64 pixels as 8 tokens, one for each line of the image. The classifier
# scales its own input; the linear model and the MLP get a scaler.

shared = {"token_dim": 8, "n_jobs": -1, "random_state": 0}
models = {
    "practical preset, 4 networks": OverparamTransformerClassifier(4, **shared),
    "paper preset, 2 networks": OverparamTransformerClassifier(2, preset="paper", **shared),
    "logistic regression": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
    "MLP": make_pipeline(StandardScaler(), MLPClassifier(max_iter=1000, random_state=0)),
    "boosting": HistGradientBoostingClassifier(random_state=0),
}

# %%
# Each line gives the mean accuracy of three folds, their standard deviation, and the time for all
# three. The first fit after installing the extra ``fast`` also compiles the kernels.

folds = StratifiedKFold(3, shuffle=True, random_state=0)
for name, model in models.items():
    start = time.perf_counter()
    scores = cross_val_score(model, X, y, cv=folds)
    seconds = time.perf_counter() - start
    print(f"{name:30} {scores.mean():.1%} +/- {scores.std():.1%} {seconds:6.1f} s")
