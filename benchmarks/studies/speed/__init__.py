"""The same networks in sktransformer, PyTorch and JAX, timed against each other."""
