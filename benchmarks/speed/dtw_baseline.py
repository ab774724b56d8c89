"""A minimal verifier as a baseline: five DTW distances, computed in C, and a threshold."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from dtaidistance import dtw_ndim

from edge.signature import Float64Array, Signature

_MAX_DISTANCE_RATIO = 1.5  # relative to the mean distance between references
# By file suffix: the header line count, the columns of x, y and pressure, and the delimiter.
_FILE_LAYOUTS = {
    ".txt": (1, (0, 1, 6), None),
    ".sig": (2, (0, 1, 3), None),
    ".hwr": (0, (0, 1, 2), None),
    ".csv": (1, (1, 2, 4), ","),
}


class DtwBaselineVerifier:
    def __init__(self, references: Sequence[Signature]) -> None:
        t_ms = references[0].t_ms
        # Downsample 200 Hz to 100 Hz. Otherwise the baseline would do four times the work.
        is_200_hz = t_ms is not None and np.median(np.diff(t_ms)) == 5
        self._stride = 2 if is_200_hz else 1
        self._reference_features = [
            self._extract_features(_to_rows(reference)) for reference in references
        ]
        self._mean_distance = np.mean(self._compute_distances(self._reference_features[0])[1:])

    def verify_file(self, path: Path) -> bool:
        """The file is read by NumPy, without validation."""
        header_line_count, columns, delimiter = _FILE_LAYOUTS[path.suffix.lower()]
        rows = np.loadtxt(path, skiprows=header_line_count, usecols=columns, delimiter=delimiter)
        if path.suffix != ".csv":
            rows[:, 1] *= -1
        if path.suffix == ".hwr":
            rows = rows[rows[:, 2] > 0]
        return self._verify_rows(rows)

    def verify_signature(self, probe: Signature) -> bool:
        return self._verify_rows(_to_rows(probe))

    def _verify_rows(self, rows: Float64Array) -> bool:
        distance = np.mean(self._compute_distances(self._extract_features(rows)))
        return bool(distance < _MAX_DISTANCE_RATIO * self._mean_distance)

    def _compute_distances(self, features: Float64Array) -> list[float]:
        return [
            dtw_ndim.distance_fast(features, reference) for reference in self._reference_features
        ]

    def _extract_features(self, rows: Float64Array) -> Float64Array:
        """Return z-scores of x, y and pressure and of their two derivatives, shape (n, 9)."""
        rows = rows[:: self._stride]
        first_derivative = np.gradient(rows, axis=0)
        second_derivative = np.gradient(first_derivative, axis=0)
        features = np.ascontiguousarray(np.hstack([rows, first_derivative, second_derivative]))
        return (features - features.mean(0)) / (features.std(0) + 1e-9)


def _to_rows(signature: Signature) -> Float64Array:
    return np.c_[signature.xy, np.asarray(signature.pressure)]
