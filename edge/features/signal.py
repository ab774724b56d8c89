"""Operations along axis 0, the time axis, of arrays of shape (n, channels).

With so few channels, NumPy is several times faster if each channel is contiguous in memory.
`concatenate_columns` creates that layout, and the other functions preserve it.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.signature import Float64Array

EPSILON = 1e-9
Float32Array = NDArray[np.float32]


def concatenate_columns(*arrays: NDArray[Any], dtype: type = np.float64) -> NDArray[Any]:
    """Join arrays of shape (n,) or (n, k) into one column-major array."""
    transposed = [array.T if array.ndim == 2 else array[None] for array in arrays]
    output: NDArray[Any] = np.empty((sum(map(len, transposed)), len(arrays[0])), dtype)
    return np.concatenate(transposed, out=output).T


def smooth_signal[Real: (Float64Array, Float32Array)](
    values: Real, sigma_samples: float
) -> Float64Array:
    """Apply a Gaussian filter, padding with the first and the last row."""
    kernel = _create_gaussian_kernel(sigma_samples)
    radius = len(kernel) // 2
    padded = values.T.take(np.arange(-radius, len(values) + radius), axis=1, mode="clip")
    filtered = np.correlate(padded.ravel(), kernel, "same").reshape(padded.shape)
    return filtered[:, radius:-radius].T


@lru_cache(16)
def _create_gaussian_kernel(sigma_samples: float) -> Float64Array:
    radius = max(round(4 * sigma_samples), 1)
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma_samples) ** 2)
    return kernel / kernel.sum()


def resample_signal(values: Float64Array, sample_count: int) -> Float64Array:
    """Interpolate linearly at `sample_count` equal steps from the first row to the last."""
    if sample_count == len(values):
        return values
    positions = np.arange(sample_count) * ((len(values) - 1) / max(sample_count - 1, 1))
    left_indices = np.minimum(positions.astype(int), len(values) - 2)
    left_values = values.T.take(left_indices, axis=1)
    right_values = values.T.take(left_indices + 1, axis=1)
    return (left_values + (right_values - left_values) * (positions - left_indices)).T


def compute_derivative(values: Float64Array) -> Float64Array:
    """Return the change per sample: central differences, and one-sided ones at both ends."""
    derivative = np.empty_like(values)
    interior = np.subtract(values[2:], values[:-2], out=derivative[1:-1])
    interior *= 0.5
    derivative[0] = values[1] - values[0]
    derivative[-1] = values[-1] - values[-2]
    return derivative


def compute_mean(values: NDArray[Any]) -> Any:
    """Return the mean over time. For a few hundred samples, `np.mean` is mostly call overhead."""
    return np.add.reduce(values) / len(values)


def compute_quantile(values: Float64Array, fraction: float) -> float:
    """Replace `np.quantile` for shape (n,): that is twenty times slower, and imports more."""
    sorted_values = np.sort(values)
    position = fraction * (len(values) - 1)
    lower = sorted_values[int(position)]
    upper = sorted_values[min(int(position) + 1, len(values) - 1)]
    return float(lower + (upper - lower) * (position % 1))


def standardise_channels[Real: (Float64Array, Float32Array)](values: Real) -> Real:
    """Return the z-scores of each channel. A constant channel becomes zero."""
    centred = values - values[0]  # exactly zero for a constant channel, unlike minus the mean
    centred -= compute_mean(centred)
    centred /= np.sqrt(np.vecdot(centred.T, centred.T) / len(values)) + EPSILON
    return centred


def compute_signed_root[Real: (Float64Array, Float32Array)](values: Real) -> Real:
    """Return sign(values) * sqrt(abs(values))."""
    root = np.abs(values)
    np.sqrt(root, out=root)
    return np.copysign(root, values, out=root)


def compute_norm(vectors: Float64Array) -> Float64Array:
    """Return the lengths, shape (n,), of `vectors`, shape (n, 2)."""
    return np.sqrt(compute_dot_product(vectors, vectors))


def compute_dot_product(a: Float64Array, b: Float64Array) -> Float64Array:
    """`a` and `b` have shape (..., 2)."""
    products = a * b
    return products[..., 0] + products[..., 1]


def compute_cross_product(a: Float64Array, b: Float64Array) -> Float64Array:
    """Return the z component. `a` and `b` have shape (..., 2)."""
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
