"""Fitting the population-level constants to a corpus."""
