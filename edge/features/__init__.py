"""Preprocessing and feature extraction, in NumPy and without I/O."""
