"""Batched model recursions and their optimiser. They know nothing but NumPy and numba."""
