"""Measuring the methods on a corpus, through the models that a terminal would get."""
