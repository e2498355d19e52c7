"""
Sentences, and the words that decided
=====================================

``TextEmbedder`` turns each sentence into one vector for each word, here with no pretrained model.
The reviews are generated from templates, so that nothing is downloaded. Each has a verdict on a
film and a remark on something else, and "not" reverses either, so single words say nothing.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from sktransformer import OverparamTransformerClassifier
from sktransformer.inspection import AttentionDisplay, TokenImportanceDisplay, shap_values
from sktransformer.preprocessing import TextEmbedder

ADJECTIVES = {True: ["good", "great", "lovely", "superb"], False: ["bad", "awful", "dull", "poor"]}
rng = np.random.default_rng(0)


def opinion(subjects):
    """A clause about one of these subjects, and whether it is favourable."""
    kind, negated = rng.random(2) < 0.5
    verb = rng.choice(["was", "is", "seemed"]) + " not" * int(negated)
    return f"the {rng.choice(subjects)} {verb} {rng.choice(ADJECTIVES[kind])}", kind != negated


reviews = {}  # by text, so that no test sentence is also a training sentence
while len(reviews) < 2000:
    verdict, liked = opinion(["film", "story", "plot"])
    remark, _ = opinion(["weather", "popcorn", "parking"])
    reviews[f"{verdict}, and {remark}".capitalize()] = "liked" if liked else "disliked"
X_train, X_test, y_train, y_test = train_test_split(
    list(reviews), list(reviews.values()), random_state=0
)

# %%
# The linear models count runs of words. They need runs long enough to join a subject to its
# adjective.

pipeline = make_pipeline(
    TextEmbedder(), OverparamTransformerClassifier(n_networks=4, n_steps=600, random_state=0)
)
models = {"mixture": pipeline} | {
    f"TF-IDF of up to {n} word(s)": make_pipeline(
        TfidfVectorizer(ngram_range=(1, n)), LogisticRegression(C=10, max_iter=1000)
    )
    for n in (1, 2, 4)
}
for name, model in models.items():
    print(f"{name:26} {model.fit(X_train, y_train).score(X_test, y_test):.1%}")

# %%
# Given the pipeline, the displays label the tokens with the words from ``TextEmbedder.tokenize``.

sentences = [
    "The film was not dull, and the popcorn was awful",
    "The plot is poor, and the weather was lovely",
]
figure, axes = plt.subplots(2, figsize=(7, 5.5), layout="constrained")
for row, ax in enumerate(axes):
    TokenImportanceDisplay.from_estimator(pipeline, sentences, row=row, ax=ax)
plt.show()

# %%
# Shapley values add up: with the base value, the words' shares give the log-odds of "liked".

shares = shap_values(pipeline, sentences)
for words, base in zip(shares.words["text"], shares.base_values, strict=True):
    print(f"base {base:+.1f}", *(f"{word} {share:+.1f}" for word, share in words), sep=" | ")

# %%
# Some kinds of network read several neighbouring words as one token.

AttentionDisplay.from_estimator(pipeline, sentences, row=0)
plt.show()
