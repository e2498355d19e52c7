"""The description of one Transformer encoder."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    """Everything that decides a network's function, apart from its arrays.

    Saved models store these fields by name. A new field needs a default that keeps older
    networks computing what they did.
    """

    n_outputs: int  # C, the scores for each row
    n_channels: int  # values in an input token
    encoding: str = "linear"  # or "fixed", "window" or "bins"
    attention: str = "hardmax"  # or "softmax", or "none" in ablations
    readout: str = "flatten"  # or "mean", or "max" (the mean and the maximum)
    layer_norm: bool = True  # scale each sub-layer's input to a root mean square of 1
    n_layers: int = 1
    n_heads: int = 4
    d_model: int = 32  # the width of a token inside the network
    d_key: int = 8  # the width of one head's queries and keys
    d_ff: int = 64  # hidden units in each pointwise layer
    d_readout: int = 64  # hidden units in the read-out
    n_middle: int = 0  # further hidden layers in the read-out
    n_tokens: int = 1  # the network's tokens for the longest training row
    group: int = 1  # input tokens that each of the network's tokens stands for
    window: int = 1  # input tokens that each feature vector reads ...
    dilations: tuple[int, ...] = (1,)  # ... at each of these spacings
    stride: int = 1  # input tokens between feature vectors: `group`, or less with filters
    n_filters: int = 0  # rectified filters, pooled over each group; 0 for none
    n_bins: int = 0  # quantile bins beside each value
    whiten: bool = False  # decorrelate the values within each window
    per_position: bool = False  # each position has its own embedding matrix
    positional: bool = True  # whether tokens know their position at all
    missing_flags: bool = False  # each value comes with a flag for being missing
    n_levels: int = 0  # embeddings for the levels of a table's categorical columns
    max_length: int = 0  # a row with more input tokens is thinned to this; 0 for no limit

    @property
    def has_paper_encoding(self) -> bool:
        """Equation 6, in which nothing is learned. Every other encoding ends in an embedding."""
        return self.encoding == "fixed"

    @property
    def has_attention(self) -> bool:
        return self.n_layers > 0 and self.attention != "none"

    @property
    def n_features(self) -> int:
        """The width of a feature vector."""
        if self.has_paper_encoding:
            return self.d_model
        per_value = 1 + self.n_bins
        if self.missing_flags:
            per_value += 1
        return len(self.dilations) * self.window * self.n_channels * per_value

    @property
    def n_positions(self) -> int:
        """The positions that the network tells apart."""
        return self.n_tokens if self.positional else 1

    @property
    def n_slots(self) -> int:
        """The vectors that the read-out sees: one for each token, or one that pools them all."""
        return self.n_tokens if self.readout == "flatten" else 1
