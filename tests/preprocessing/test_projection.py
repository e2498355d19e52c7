import numpy as np
from scipy.spatial.distance import pdist

from sktransformer.preprocessing._projection import fit_projection


def test_few_texts_keep_their_distances_once_standardised():
    rng = np.random.default_rng(0)
    texts = rng.normal(size=(12, 1, 64)) * rng.lognormal(size=64) * 0.9 ** np.arange(64)
    projection = fit_projection([([i], text) for i, text in enumerate(texts)], None, 32)
    vectors = (texts[:, 0] - projection["mean"]) @ projection["components"]
    np.testing.assert_allclose(pdist(vectors), pdist(texts[:, 0]), rtol=1e-4)
    assert np.corrcoef(pdist(vectors / vectors.std(axis=0)), pdist(vectors))[0, 1] > 0.9
