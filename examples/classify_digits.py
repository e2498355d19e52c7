"""
Classify handwritten digits
===========================

The defaults on scikit-learn's bundled digits (Alpaydin and Kaynak). ``token_dim=8`` reads the 64
pixels as 8 tokens, one for each line of the image.
"""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from sktransformer import OverparamTransformerClassifier

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

print("Fitting. With numba, the first run also compiles the kernels.")
clf = OverparamTransformerClassifier(token_dim=8, n_jobs=-1, random_state=0)
clf.fit(X_train, y_train)
print(f"Test accuracy: {clf.score(X_test, y_test):.1%}")
