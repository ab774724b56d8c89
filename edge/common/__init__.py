"""Utilities for all layers: cryptography, databases, files, identifiers and serialisation."""
