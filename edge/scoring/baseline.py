"""Plain DTW on twelve standard features: the baseline for evaluating the other methods."""

import math
from collections.abc import Sequence

import numpy as np

from edge.features.preprocessing import Trace
from edge.features.signal import standardise_channels
from edge.features.time_functions import TIME_FUNCTIONS, compute_time_functions
from edge.scoring.dtw import compute_warping_paths
from edge.scoring.dtw_comparator import compute_frame_stride
from edge.signature import Float64Array

_FUNCTION_NAMES = ("x", "y", "p", "dx", "dy", "v", "dv", "a", "rho", "dtheta")
_FUNCTION_COLUMNS = [TIME_FUNCTIONS.index(name) for name in _FUNCTION_NAMES]
_THETA_COLUMN = TIME_FUNCTIONS.index("theta")
_COST_FLOOR = 0.01


class BaselineComparator:
    def __init__(self, templates: Sequence[Trace]) -> None:
        self._templates = templates
        self._sequences = [self._extract_features(template) for template in templates]
        pair_costs = [
            path.cost
            for index, sequence in enumerate(self._sequences[1:], start=1)
            for path in compute_warping_paths(sequence, self._sequences[:index], penalty=0.0)
        ]
        self._mean_pair_cost = float(np.mean(pair_costs)) + _COST_FLOOR

    def compute_distance(self, probe: Trace) -> float:
        """Return the log of the probe's cost over the square root of the templates' mutual cost.

        The probe's cost is the average of its minimum and its mean cost to the templates.
        """
        paths = compute_warping_paths(self._extract_features(probe), self._sequences, penalty=0.0)
        costs = [path.cost for path in paths]
        probe_cost = (min(costs) + np.mean(costs)) / 2 + _COST_FLOOR
        return math.log(probe_cost / math.sqrt(self._mean_pair_cost))

    def _extract_features(self, trace: Trace) -> Float64Array:
        stride = compute_frame_stride(self._templates, trace)
        time_functions = compute_time_functions(trace)[::stride]
        theta = time_functions[:, _THETA_COLUMN]
        features = np.c_[time_functions[:, _FUNCTION_COLUMNS], np.cos(theta), np.sin(theta)]
        return standardise_channels(features)
