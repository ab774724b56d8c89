"""Fitting one user's model."""
