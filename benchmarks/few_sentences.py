"""Test accuracy from a few labelled sentences for each class, beside pooled MiniLM vectors.

    python examples/benchmarks/few_sentences.py DATA_FOLDER

Each draw takes the same sentences for both methods, and scores the same 500 test sentences. The
peer is logistic regression at its defaults on the mean token; so few rows cannot tune it.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from markdown_table import markdown_table
from result_log import ResultLog
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from text import DATASETS, MODEL, MODEL_WIDTH, load, mean_tokens

from sktransformer import OverparamTransformerClassifier
from sktransformer.preprocessing import TextEmbedder

RESULTS = Path(__file__).parent / "results" / "few_sentences.csv"
COUNTS, DRAWS = [1, 4, 10, 32], range(3)


def contenders():
    whole = TextEmbedder(MODEL, n_components=MODEL_WIDTH, use_labels=False)
    pooled = make_pipeline(whole, FunctionTransformer(mean_tokens), LogisticRegression())
    ours = make_pipeline(TextEmbedder(MODEL), OverparamTransformerClassifier(random_state=0))
    return {"sktransformer": ours, "pooled vectors": pooled}


def measure(path, count, draw):
    (X, y), (X_test, y_test) = load(path, "train"), load(path, "test")
    rng = np.random.default_rng(draw)
    rows = np.concatenate([rng.permutation(np.flatnonzero(y == c))[:count] for c in np.unique(y)])
    test = np.random.default_rng(0).permutation(len(y_test))[:500]
    for name, model in contenders().items():
        model.fit([X[i] for i in rows], y[rows])
        yield name, round(100 * model.score([X_test[i] for i in test], y_test[test]), 1)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder of data sets, which may hold wide/text")
    folder, log = parser.parse_args().data, ResultLog(RESULTS, key=("dataset", "count", "draw"))
    paths = [folder / f"{name}.tsv.gz" for name in DATASETS] + sorted(folder.glob("wide/text/*.gz"))
    for path, count, draw in product(paths, COUNTS, DRAWS):
        if (row := {"dataset": path.name.split(".")[0], "count": count, "draw": draw}) not in log:
            log.add(row | dict(measure(path, count, draw)))
    means = pd.read_csv(RESULTS).groupby("count")[list(contenders())].mean().T
    cells = means.assign(mean=means.mean(axis=1)).map("{:.1f}".format)
    print(markdown_table(["sentences for each class", *cells], cells.itertuples()))


if __name__ == "__main__":
    main()
