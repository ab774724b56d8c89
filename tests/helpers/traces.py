"""Traces of known geometry, for tests of features."""

import numpy as np

from edge.features.preprocessing import Trace


def create_trace(x, y, pressure=None):
    """Return a centred trace of one stroke."""
    xy = np.c_[x, y].astype(float)
    return Trace(xy - xy.mean(0), pressure, np.ones(len(xy), bool))
