"""Find the intervals in which a probe deviates from the references.

Every trace is aligned with the medoid of the references, and with nothing else. The reference band
therefore does not depend on the probe, and each reference can be compared with the remaining ones
in the same way as the probe is compared with all of them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.features.channels import extract_channels
from edge.features.preprocessing import PERIOD_MS, Trace
from edge.features.signal import EPSILON, Float32Array, compute_signed_root, smooth_signal
from edge.features.time_functions import TIME_FUNCTIONS, compute_time_functions
from edge.scoring.affine_alignment import apply_affine_alignment
from edge.scoring.dtw import STEP_PENALTY, compute_warping_paths
from edge.scoring.dtw_comparator import extract_strided_features
from edge.signature import Float64Array, Int64Array

SAMPLES_PER_S = 1000 / PERIOD_MS
REFERENCE_PERCENTILE = 95  # This percentile of the references' own deviation is scaled to 1.
DEVIATION_THRESHOLDS = (1.0, 1.5)  # The lower bounds of deviation levels 1 and 2.
_MAX_FRAME_COUNT = 1500  # Bounds the time and memory of an alignment.
_DEVIATION_SIGMA_SAMPLES = 4.0
_VARIANCE_SIGMA_SAMPLES = 2
_RADIUS_SIGMA_SAMPLES = 1.5
_MIN_INTERVAL_SAMPLES = 8
_INTERVAL_LABELS = "ABCDE"
# A residual has a consistent sign if abs(mean) exceeds this fraction of mean(abs).
_MIN_ONE_SIDED_FRACTION = 0.6
_SIGN_LABELS = {"speed": ("slower", "faster"), "curvature": ("straighter", "more curved")}
# These curves are compared as signed square roots, so that a few peaks do not set the scale.
_HEAVY_TAILED_CURVES = ("speed", "pressure change")

CurvesByName = dict[str, Float64Array]  # The last axis is time.


@dataclass(frozen=True, slots=True, eq=False)
class ReferenceBand:
    """One curve of the probe, and the references' range. Each has shape (probe_sample_count,)."""

    probe_values: Float64Array
    low: Float64Array  # For "direction", `low` and `high` may lie beyond ±180°.
    high: Float64Array


@dataclass(frozen=True, slots=True)
class DeviationInterval:
    label: str
    sample_slice: slice  # Into the probe.
    peak_index: int  # The probe's sample with the largest deviation.
    cause: str  # The curve with the largest residual, and its sign if that is consistent.


@dataclass(frozen=True, slots=True, eq=False)
class DeviationAnalysis:
    probe: Trace
    medoid: Trace
    medoid_indices: Int64Array  # The medoid's sample that matches each sample of the probe.
    bands: dict[str, ReferenceBand]
    deviation: Float64Array  # Shape (probe_sample_count,).
    intervals: list[DeviationInterval]

    @property
    def deviation_levels(self) -> Int64Array:
        """For each sample: 0 within the references' variation, 1 beyond it, 2 far beyond it."""
        return np.searchsorted(DEVIATION_THRESHOLDS, self.deviation)

    @property
    def level_fractions(self) -> Float64Array:
        """The fraction of the pen-down samples at each deviation level."""
        pen_down_levels = self.deviation_levels[self.probe.down]
        return np.bincount(pen_down_levels, minlength=3) / self.probe.down.sum()


@dataclass(frozen=True, slots=True, eq=False)
class _AlignedCurves:
    curves: CurvesByName
    trace_indices: Int64Array  # The trace's sample that matches each sample of the medoid.
    medoid_indices: Int64Array  # The medoid's sample that matches each sample of the trace.


def compute_deviations(
    probe: Trace, references: Sequence[Trace], medoid_index: int, length_scale: float
) -> DeviationAnalysis:
    """Compare `probe` with `references`, whose medoid is `references[medoid_index]`.

    All traces must have the same normalisation, and either all or none must have pressure.
    `length_scale` converts a normalised length to the unit in which speed is reported.
    """
    medoid = references[medoid_index]
    aligned_probe, *aligned_references = _align_with_medoid(
        [probe, *references], references, medoid, length_scale
    )
    # Each value has shape (reference_count, medoid_sample_count).
    reference_curves = {
        name: np.array(
            [aligned.curves[name][aligned.trace_indices] for aligned in aligned_references]
        )
        for name in aligned_probe.curves
    }

    leave_one_out_deviations = []
    for index, reference in enumerate(references):
        if index == medoid_index:
            continue  # It is nearer to the other references than any probe would be.
        other_curves = {
            name: np.delete(values, index, axis=0) for name, values in reference_curves.items()
        }
        reference_residuals = _compute_residuals(aligned_references[index], other_curves)
        reference_deviation = _combine_residuals(reference_residuals, reference)
        leave_one_out_deviations.append(reference_deviation[reference.down])
    deviation_scale = np.percentile(np.concatenate(leave_one_out_deviations), REFERENCE_PERCENTILE)

    residuals = _compute_residuals(aligned_probe, reference_curves)
    deviation = _combine_residuals(residuals, probe) / (deviation_scale + EPSILON)
    return DeviationAnalysis(
        probe=probe,
        medoid=medoid,
        medoid_indices=aligned_probe.medoid_indices,
        bands=_compute_bands(aligned_probe, reference_curves),
        deviation=deviation,
        intervals=_find_intervals(probe, deviation, residuals),
    )


def wrap_degrees(degrees: Float64Array) -> Float64Array:
    return (degrees + 180) % 360 - 180


def _align_with_medoid(
    traces: Sequence[Trace], references: Sequence[Trace], medoid: Trace, length_scale: float
) -> list[_AlignedCurves]:
    medoid_coarse_features = extract_strided_features(references, medoid)
    medoid_frames = _extract_frames(medoid)
    alignments = []
    for trace in traces:
        coarse_features = extract_strided_features(references, trace)
        aligned_trace = apply_affine_alignment(trace, coarse_features, medoid_coarse_features)
        frames = _extract_frames(aligned_trace)
        (path,) = compute_warping_paths(frames, [medoid_frames], STEP_PENALTY)
        trace_path = path.probe_indices * _compute_stride(trace)
        medoid_path = path.reference_indices * _compute_stride(medoid)
        alignments.append(
            _AlignedCurves(
                curves=_compute_curves(trace, aligned_trace, length_scale),
                trace_indices=_map_indices(medoid_path, trace_path, len(medoid.down)),
                medoid_indices=_map_indices(trace_path, medoid_path, len(trace.down)),
            )
        )
    return alignments


def _compute_stride(trace: Trace) -> int:
    return math.ceil(len(trace.down) / _MAX_FRAME_COUNT)


def _extract_frames(trace: Trace) -> Float32Array:
    return extract_channels(trace, _compute_stride(trace)).alignment_features


def _map_indices(source_path: Int64Array, target_path: Int64Array, source_count: int) -> Int64Array:
    """Return the target index that a warping path matches with each of the source's samples."""
    source_indices, inverse_indices = np.unique(source_path, return_inverse=True)
    mean_targets = np.bincount(inverse_indices, target_path) / np.bincount(inverse_indices)
    return np.interp(np.arange(source_count), source_indices, mean_targets).round().astype(np.int64)


def _compute_curves(trace: Trace, aligned_trace: Trace, length_scale: float) -> CurvesByName:
    """Direction and curvature come from `aligned_trace`, so they ignore rotation and slant."""
    functions = dict(zip(TIME_FUNCTIONS, compute_time_functions(trace).T, strict=True))
    aligned_functions = dict(
        zip(TIME_FUNCTIONS, compute_time_functions(aligned_trace).T, strict=True)
    )
    smoothed_rho = smooth_signal(aligned_functions["rho"][:, None], _RADIUS_SIGMA_SAMPLES)[:, 0]
    log_radius = smoothed_rho + math.log(trace.size * length_scale)
    curves = {
        "speed": functions["v"] * trace.size * length_scale * SAMPLES_PER_S,
        "direction": -np.degrees(aligned_functions["theta"]),  # Anticlockwise on the page.
        "curvature": -log_radius / math.log(10),
    }
    if trace.pressure is not None:
        curves["pressure change"] = functions["dp"] * SAMPLES_PER_S
    return curves


def _compute_bands(
    aligned_probe: _AlignedCurves, reference_curves: CurvesByName
) -> dict[str, ReferenceBand]:
    bands = {}
    medoid_indices = aligned_probe.medoid_indices
    for name, values in reference_curves.items():
        mean, offsets = _compute_mean_and_offsets(name, values)
        low = mean + offsets.min(axis=0)
        high = mean + offsets.max(axis=0)
        bands[name] = ReferenceBand(
            aligned_probe.curves[name], low[medoid_indices], high[medoid_indices]
        )
    return bands


def _compute_mean_and_offsets(name: str, values: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Return the mean of the rows of `values`, and each row's offset from it."""
    if name == "direction":
        circular_mean = np.angle(np.exp(1j * np.radians(values)).sum(axis=0), deg=True)
        return circular_mean, wrap_degrees(values - circular_mean)
    mean = values.mean(axis=0)
    return mean, values - mean


def _compress_peaks(name: str, values: Float64Array) -> Float64Array:
    return compute_signed_root(values) if name in _HEAVY_TAILED_CURVES else values


def _compute_residuals(aligned: _AlignedCurves, reference_curves: CurvesByName) -> CurvesByName:
    """Return each curve's signed distance from the references' mean, in standard deviations."""
    residuals = {}
    medoid_indices = aligned.medoid_indices
    for name, values in reference_curves.items():
        mean, offsets = _compute_mean_and_offsets(name, _compress_peaks(name, values))
        reference_count = len(values)
        variance = np.sum(offsets**2, axis=0) * (1 + 1 / reference_count) / (reference_count - 1)
        # A few references estimate the local variance badly, so shrink it halfway to its mean.
        smoothed_variance = smooth_signal(variance[:, None], _VARIANCE_SIGMA_SAMPLES)[:, 0]
        shrunk_variance = (smoothed_variance + variance.mean()) / 2
        residual = _compress_peaks(name, aligned.curves[name]) - mean[medoid_indices]
        if name == "direction":
            residual = wrap_degrees(residual)
        residuals[name] = residual / (np.sqrt(shrunk_variance[medoid_indices]) + EPSILON)
    return residuals


def _combine_residuals(residuals: CurvesByName, trace: Trace) -> Float64Array:
    """Return the mean absolute residual, smoothed over the pen-down samples of `trace`.

    Pen-up samples, and the time before and after the trace, have weight 0.
    """
    mean_residual = np.abs(list(residuals.values())).mean(axis=0)
    weighted_columns = np.column_stack([mean_residual * trace.down, trace.down])
    padded_columns = np.pad(weighted_columns, ((1, 1), (0, 0)))
    weighted_sum, weight = smooth_signal(padded_columns, _DEVIATION_SIGMA_SAMPLES)[1:-1].T
    return weighted_sum / (weight + EPSILON)


def _find_intervals(
    probe: Trace, deviation: Float64Array, residuals: CurvesByName
) -> list[DeviationInterval]:
    """Return the pen-down runs that exceed the first threshold by most, in writing order."""
    threshold = DEVIATION_THRESHOLDS[0]
    is_deviating = (deviation > threshold) & probe.down
    run_bounds = np.flatnonzero(np.diff(np.r_[False, is_deviating, False])).reshape(-1, 2).tolist()
    runs = [
        slice(start, stop) for start, stop in run_bounds if stop - start >= _MIN_INTERVAL_SAMPLES
    ]
    runs.sort(key=lambda run: -np.sum(deviation[run] - threshold))
    largest_runs = sorted(runs[: len(_INTERVAL_LABELS)], key=lambda run: run.start)
    return [
        DeviationInterval(
            label=label,
            sample_slice=run,
            peak_index=run.start + int(deviation[run].argmax()),
            cause=_describe_cause(residuals, run),
        )
        for label, run in zip(_INTERVAL_LABELS, largest_runs, strict=False)
    ]


def _describe_cause(residuals: CurvesByName, sample_slice: slice) -> str:
    magnitudes = {name: np.abs(values[sample_slice]).mean() for name, values in residuals.items()}
    name = max(magnitudes, key=magnitudes.__getitem__)
    mean_residual = residuals[name][sample_slice].mean()
    if name in _SIGN_LABELS and abs(mean_residual) > _MIN_ONE_SIDED_FRACTION * magnitudes[name]:
        negative_label, positive_label = _SIGN_LABELS[name]
        return f"{name}: {positive_label if mean_residual > 0 else negative_label}"
    return name
