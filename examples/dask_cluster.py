"""
Training on a Dask cluster
==========================

The networks of a mixture train independently, so they can train on different machines. Inside
``joblib.parallel_config(backend="dask")``, ``fit`` sends the data to each worker once, and then
one small task for each network. If a worker dies, Dask runs its tasks again elsewhere.

This example needs ``pip install "dask[distributed]"``, and starts two workers on this machine. For
a real cluster, give ``Client`` the scheduler's address, and install the same versions of
sktransformer, NumPy and numba on every worker.
"""

import numpy as np
from dask.distributed import Client, LocalCluster
from joblib import parallel_config
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from sktransformer import OverparamTransformerClassifier

# Worker processes import this file, and must not start clusters of their own.
if __name__ == "__main__":
    digits = load_digits()  # each image is 8 tokens of 8 values
    X_train, X_test, y_train, y_test = train_test_split(
        digits.images, digits.target, stratify=digits.target, random_state=0
    )
    classifier = OverparamTransformerClassifier(n_networks=8, n_steps=300, random_state=0)
    local = clone(classifier).fit(X_train, y_train)

    # One thread for each worker suits both engines.
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster,
        Client(cluster),
        parallel_config(backend="dask"),
    ):
        classifier.fit(X_train, y_train)

    # The fitted model no longer needs the cluster. It equals the local one bit for bit, provided
    # that the workers have the same kind of processor.
    same = np.array_equal(classifier.predict_proba(X_test), local.predict_proba(X_test))
    print(f"Test accuracy: {classifier.score(X_test, y_test):.3f}")
    print(f"Same probabilities as a local fit: {same}")
