"""Errors of evaluation and calibration."""

from edge.errors import PadsignError


class UnsuitableCorpusError(PadsignError):
    """A corpus can be read, but lacks what the protocol or the calibration needs."""

    code = "unsuitable_corpus"
