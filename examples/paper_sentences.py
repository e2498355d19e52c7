"""
The paper's estimator on sentences
==================================

Under hard-max attention each word selects exactly one word of its sentence. This example fits the
paper's estimator to real sentences and counts those selections.

So that nothing is downloaded, the sentences are the summary lines of SciPy's documentation, and the
label is their subpackage. For your own, pass a tab-separated file with columns ``text`` and
``label``: ``python examples/paper_sentences.py trec.tsv.gz``.
"""

import inspect
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import linalg, ndimage, signal, special, stats
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from sktransformer import OverparamTransformerClassifier
from sktransformer.inspection import attention_maps
from sktransformer.preprocessing import TextEmbedder

if len(sys.argv) > 1:
    data = pd.read_csv(sys.argv[1], sep="\t", keep_default_na=False)
else:
    lines = [
        (summary, module.__name__)
        for module in (linalg, ndimage, signal, special, stats)
        for name in module.__all__
        for summary in (inspect.getdoc(getattr(module, name)) or "").split("\n\n")[:1]
        if summary.endswith(".") and len(summary.split()) <= 14
    ]
    data = pd.DataFrame(lines, columns=["text", "label"]).drop_duplicates("text")
train, test = train_test_split(data, stratify=data["label"], random_state=0)

paper = make_pipeline(
    TextEmbedder(), OverparamTransformerClassifier(4, preset="paper", random_state=0)
)
tfidf = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LogisticRegression(C=10, max_iter=1000))
for name, model in {"the paper's estimator": paper, "TF-IDF": tfidf}.items():
    model.fit(train["text"], train["label"])
    print(f"{name:22} {model.score(test['text'], test['label']):.1%} of {len(test)} sentences")

# %%
# A word's *votes* are the words of its sentence that select it, as a mean over the heads, and over
# the networks by their outer weights. Chance would give each word one vote.

sentences = test["text"].tolist()[:500]
words = paper[0].tokenize(sentences)
w = paper[-1].outer_weights_
maps = attention_maps(paper, sentences)  # for each network: (row, layer, head, query, key)
votes = np.average([own[:, 0].sum(axis=2).mean(axis=1) for own in maps], axis=0, weights=w)

table = pd.DataFrame(
    [(word, votes[row, j]) for row, own in enumerate(words) for j, word in enumerate(own)],
    columns=["word", "votes"],
)
by_word = table.groupby("word")["votes"].agg(["mean", "size"]).query("size >= 5")["mean"]
print("most selected: ", *by_word.nlargest(8).index)
print("least selected:", *by_word.nsmallest(8).index)

# %%
# The darker a word, the more votes it has.

shown = [row for row, own in enumerate(words) if 5 <= len(own) <= 9][:8]
figure, ax = plt.subplots(figsize=(11, 3.5), layout="constrained")
image = ax.imshow(votes[shown, :9], cmap="Oranges", vmax=1.3 * votes[shown].max(), aspect="auto")
for line, row in enumerate(shown):
    for j, word in enumerate(words[row]):
        ax.text(j, line, word, ha="center", va="center", fontsize=8)
ax.set_yticks(range(len(shown)), paper.predict([sentences[row] for row in shown]))
ax.set(xticks=[], ylabel="Predicted class")
figure.colorbar(image, label="Votes")
plt.show()
