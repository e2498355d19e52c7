"""Test accuracy on sentences, beside TF-IDF and pooled embeddings with logistic regression.

    python examples/benchmarks/text.py DATA_FOLDER

The folder holds trec.tsv.gz, sst2.tsv.gz and sms_spam.tsv.gz, with the columns split, label and
text. Each result is appended to results/text.csv, and one that is already there is not run again.

Each logistic regression chooses its penalty by five-fold cross-validation on the training part.
Times cover fitting and predicting, but not the pretrained encoder, whose output is cached first.
"""

import argparse
import csv
import gzip
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from markdown_table import markdown_table
from result_log import ResultLog
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from sktransformer import OverparamTransformerClassifier
from sktransformer.preprocessing import TextEmbedder

MODEL = "Xenova/all-MiniLM-L6-v2"
MODEL_WIDTH = 384
DATASETS = ["trec", "sst2", "sms_spam"]
METHODS = {
    "tfidf": "TF-IDF of words, logistic regression",
    "tfidf_chars": "TF-IDF of words and characters, logistic regression",
    "pooled_learned": "No model: pooled tokens, logistic regression",
    "learned": "No model: sktransformer",
    "pooled_minilm": "MiniLM: pooled tokens, logistic regression",
    "minilm": "MiniLM: sktransformer",
}


def load(path, split):
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["split"] == split]
    return [row["text"] for row in rows], np.array([row["label"] for row in rows])


def mean_tokens(sequences):
    return np.array([tokens.sum(axis=0) / max(len(tokens), 1) for tokens in sequences], float)


def build(method, seed, n_jobs, cache_dir):
    def logistic(*grid):
        folds = StratifiedKFold(5, shuffle=True, random_state=seed)
        return GridSearchCV(LogisticRegression(max_iter=2000), {"C": grid}, cv=folds, n_jobs=n_jobs)

    # Unlike the default pattern, this one keeps punctuation and one-letter words.
    words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+|\S", sublinear_tf=True)
    if method == "tfidf":
        return make_pipeline(words, logistic(1, 10, 100, 1000))
    if method == "tfidf_chars":
        characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
        return make_pipeline(make_union(words, characters), logistic(1, 10, 100, 1000))

    embedder = TextEmbedder(MODEL if "minilm" in method else None, cache_dir=cache_dir)
    if not method.startswith("pooled"):
        classifier = OverparamTransformerClassifier(n_jobs=n_jobs, random_state=seed)
        return make_pipeline(embedder, classifier)
    pool = FunctionTransformer(mean_tokens)
    if method == "pooled_learned":
        return make_pipeline(embedder, pool, StandardScaler(), logistic(0.01, 0.1, 1, 10))
    # At full width the projection is a rotation, to which logistic regression is blind.
    embedder.set_params(n_components=MODEL_WIDTH, use_labels=False)
    return make_pipeline(embedder, pool, logistic(0.03, 0.1, 0.3, 1, 3, 10, 30))


def run(dataset, method, seed, options):
    path = options.data / f"{dataset}.tsv.gz"
    (X_train, y_train), (X_test, y_test) = load(path, "train"), load(path, "test")
    if "minilm" in method:  # only fills the cache, so that no method pays for the others
        TextEmbedder(MODEL, cache_dir=options.cache_dir).fit_transform(X_train + X_test)
    pipeline = build(method, seed, options.n_jobs, options.cache_dir)
    start = time.perf_counter()
    accuracy = 100 * pipeline.fit(X_train, y_train).score(X_test, y_test)
    return {"accuracy": round(accuracy, 2), "seconds": round(time.perf_counter() - start, 1)}


def report(path):
    """Print accuracy in percent, averaged over the seeds."""
    means = pd.read_csv(path).pivot_table(index="method", columns="dataset", values="accuracy")
    cells = means.reindex(index=list(METHODS), columns=DATASETS).map("{:.1f}".format)
    print(markdown_table(["method", *DATASETS], cells.rename(index=METHODS).itertuples()))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--datasets", nargs="+", choices=DATASETS, default=DATASETS)
    parser.add_argument("--methods", nargs="+", choices=list(METHODS), default=list(METHODS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--n-jobs", type=int)
    parser.add_argument("--cache-dir", type=Path, help="keeps the encoder's output between runs")
    parser.add_argument("--results", type=Path, default=Path(__file__).parent / "results/text.csv")
    options = parser.parse_args()

    log = ResultLog(options.results, key=("dataset", "method", "seed"))
    for dataset, method, seed in product(options.datasets, options.methods, options.seeds):
        row = {"dataset": dataset, "method": method, "seed": seed}
        if row not in log:
            row |= run(dataset, method, seed, options)
            log.add(row)
            print(*row.values(), flush=True)
    report(options.results)


if __name__ == "__main__":
    main()
