"""One Transformer encoder: its architecture, weights, encoding, and forward and backward passes."""
