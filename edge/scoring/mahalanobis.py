"""The pre-classifier's Mahalanobis distance."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge.features.signal import Float32Array
from edge.signature import Float64Array


@dataclass(frozen=True, slots=True, eq=False)
class MahalanobisPreclassifier:
    """A shrunk covariance: a diagonal, plus a low-rank part along the axes of the references.

    The field names are stored in models.
    """

    mean: Float32Array  # shape (d,)
    scale: Float32Array  # shape (d,): the square root of the diagonal part
    axes: NDArray[np.float16]  # shape (k, d), k less than the number of references

    def compute_squared_distance(self, features: Float64Array) -> float:
        offset = (features - self.mean) / self.scale
        return max(float(offset @ offset - np.sum((self.axes @ offset) ** 2)), 0.0)
