"""The array operations that a network is made of.

`reference` defines each one in NumPy. `dense`, `attention` and `update` hold numba twins of the
same names and signatures; only they and their helpers, `simd` and `gemm`, import numba.
"""
