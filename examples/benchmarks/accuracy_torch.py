"""The standard Transformer of the accuracy benchmark: PyTorch's encoder, trained by skorch."""

import math

import numpy as np
import torch
from skorch import NeuralNetClassifier
from skorch.callbacks import EarlyStopping, GradientNormClipping
from skorch.dataset import ValidSplit
from torch import nn

WIDTH = 64
MAX_TOKENS = 64  # a longer series is cut into this many patches at most
VALIDATION_SHARE = 0.15


class Encoder(nn.Module):
    """Scaling, linear and position embeddings, two pre-norm layers, and a masked mean."""

    def __init__(self, mean, scale, n_tokens, token_dim, n_classes, is_table):
        super().__init__()
        self.register_buffer("mean", torch.as_tensor(mean, dtype=torch.float32))
        self.register_buffer("scale", torch.as_tensor(scale, dtype=torch.float32))
        self.is_table = is_table
        self.patch = 1 if is_table else math.ceil(n_tokens / MAX_TOKENS)
        n_tokens = math.ceil(n_tokens / self.patch)
        if is_table:  # columns mean different things, so each has an embedding of its own
            self.column_embedding = nn.Parameter(0.5 * torch.randn(n_tokens, WIDTH))
        else:
            self.token_embedding = nn.Linear(self.patch * token_dim, WIDTH)
        self.position_embedding = nn.Parameter(0.2 * torch.randn(n_tokens, WIDTH))
        layer = nn.TransformerEncoderLayer(
            WIDTH, nhead=4, dim_feedforward=2 * WIDTH, batch_first=True, norm_first=True
        )
        # Dropout stays on the residual branches. On the l x l attention weights it would rule
        # out the fused kernel, and cost several times the fit time on a CPU.
        layer.self_attn.dropout = 0.0
        layer.dropout.p = 0.0
        self.encoder = nn.TransformerEncoder(
            layer, num_layers=2, norm=nn.LayerNorm(WIDTH), enable_nested_tensor=False
        )
        self.head = nn.Linear(WIDTH, n_classes)

    def forward(self, X):
        X = (X - self.mean) / self.scale
        if self.is_table:
            X = X[:, :, None]
        X = nn.functional.pad(X, (0, 0, 0, -X.shape[1] % self.patch), value=math.nan)
        X = X.reshape(len(X), -1, self.patch * X.shape[2])
        padding = X.isnan().all(dim=2)  # (n, l)
        X = X.nan_to_num()
        tokens = X * self.column_embedding if self.is_table else self.token_embedding(X)
        tokens = self.encoder(
            tokens + self.position_embedding,
            src_key_padding_mask=padding if padding.any() else None,
        )
        present = ~padding[:, :, None]
        return self.head((tokens * present).sum(dim=1) / present.sum(dim=1))


def make_classifier(data, seed):
    """AdamW with early stopping on a stratified hold-out, restoring the best epoch."""
    torch.manual_seed(seed)
    n_rows = len(data.y_train)
    batch_size = 32 if n_rows < 5000 else 128
    steps_per_epoch = math.ceil((1 - VALIDATION_SHARE) * n_rows / batch_size)
    n_tokens, token_dim = data.token_shape
    mean, scale = _channel_statistics(data)
    return NeuralNetClassifier(
        Encoder(mean, scale, n_tokens, token_dim, data.y_train.max() + 1, data.form == "table"),
        criterion=nn.CrossEntropyLoss,
        optimizer=torch.optim.AdamW,
        optimizer__fused=True,
        lr=2e-3,
        batch_size=batch_size,
        max_epochs=100,
        iterator_train__shuffle=True,
        train_split=ValidSplit(VALIDATION_SHARE, stratified=True, random_state=seed),
        callbacks=[
            GradientNormClipping(1.0),
            # A small set's epoch is a handful of steps, so it gets more epochs of patience.
            EarlyStopping(patience=max(10, 150 // steps_per_epoch), load_best=True),
        ],
        verbose=0,
    )


def _channel_statistics(data):
    """The training mean and deviation of each channel, or of each column of a table."""
    if data.form == "letters":
        return 0.0, 1.0
    values = data.X_train.reshape(-1, data.X_train.shape[-1])
    deviation = np.nanstd(values, axis=0)
    return np.nanmean(values, axis=0), np.where(deviation > 0, deviation, 1.0)
