"""The DTW comparator: one alignment with each template, and many measures along it.

A local measure compares one group of channels frame by frame. A global measure is one number for
the whole signature, such as its duration.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from edge.features.channels import ChannelFeatures, extract_channels
from edge.features.preprocessing import Trace
from edge.features.signal import EPSILON, Float32Array, compute_mean, smooth_signal
from edge.scoring.affine_alignment import (
    CoarseFeatures,
    apply_affine_alignment,
    extract_coarse_features,
)
from edge.scoring.dtw import STEP_PENALTY, WarpingPath, compute_warping_paths
from edge.scoring.encoder import compute_embedding
from edge.signature import Int64Array

_MAX_FRAME_COUNT = 600  # of the median template; bounds the time and memory of an alignment
_PEN_UP_WEIGHT = 0.4  # an interpolated pen-up has real end points, but no real dynamics
_SOFTMIN_SHARPNESS = 4.0  # how strongly each frame's blend favours its nearest templates
_LOW_PASS_GROUPS = ("direction", "pressure")
# Five references estimate a user's variation poorly, so a measure is divided by only this power.
_VARIATION_EXPONENT = 0.45
_FLOOR = 0.02  # added to a local measure before its logarithm


class ReferenceVariation(msgspec.Struct, frozen=True):
    """How the references differ from each other, by measure."""

    # The mean over the references, each compared with the others.
    local_means: dict[str, float] = msgspec.field(name="local")
    global_medians: dict[str, float] = msgspec.field(name="centre")
    global_standard_deviations: dict[str, float] = msgspec.field(name="spread")


def compute_frame_stride(templates: Sequence[Trace], trace: Trace) -> int:
    """Return the samples per aligned frame: 2, or more for very long signatures."""
    median_length = sorted(len(template.down) for template in templates)[len(templates) // 2]
    template_stride = math.ceil(median_length / _MAX_FRAME_COUNT)
    trace_stride = math.ceil(len(trace.down) / (2 * _MAX_FRAME_COUNT))
    return max(2, template_stride, trace_stride)


def extract_strided_features(templates: Sequence[Trace], trace: Trace) -> CoarseFeatures:
    return extract_coarse_features(trace, compute_frame_stride(templates, trace) + 1)


@dataclass(frozen=True, slots=True, eq=False)
class _PreparedTemplate:
    alignment_features: Float32Array
    prefix_sums: Float32Array  # of the comparison features, starting with a row of zeros

    @classmethod
    def from_channels(cls, channels: ChannelFeatures) -> _PreparedTemplate:
        frame_count, column_count = channels.comparison_features.shape
        prefix_sums = np.zeros((frame_count + 1, column_count), np.float32)
        np.cumsum(channels.comparison_features, axis=0, out=prefix_sums[1:])
        return cls(channels.alignment_features, prefix_sums)

    def write_warped_rows(self, path: WarpingPath, output: Float32Array) -> Int64Array:
        """Write the mean of the rows matched to each probe frame, and return their counts."""
        match_counts = np.bincount(path.probe_indices)
        stops = path.reference_indices[match_counts.cumsum() - 1] + 1
        starts = stops - match_counts
        sums = self.prefix_sums
        np.subtract(sums.take(stops, axis=0), sums.take(starts, axis=0), output)
        output /= match_counts.astype(np.float32)[:, None]
        return match_counts


class DtwComparator:
    """Compares probes with `templates`, after an affine alignment to the first template."""

    def __init__(self, templates: Sequence[Trace]) -> None:
        self._templates = templates
        self._medoid_features = extract_strided_features(templates, templates[0])
        self._prepared_templates = [
            _PreparedTemplate.from_channels(self._extract_aligned_channels(template))
            for template in templates
        ]

    def compute_variation(self) -> ReferenceVariation:
        prepared = self._prepared_templates
        local_values: dict[str, list[float]] = {}
        global_values: dict[str, list[float]] = {}
        for index, template in enumerate(self._templates):
            channels = self._extract_aligned_channels(template)
            other_templates = prepared[:index] + prepared[index + 1 :]
            for name, value in _compute_local_measures(channels, other_templates).items():
                local_values.setdefault(name, []).append(value)
            for name, value in channels.global_measures.items():
                global_values.setdefault(name, []).append(value)
        return ReferenceVariation(
            {name: float(np.mean(values)) for name, values in local_values.items()},
            {name: float(np.median(values)) for name, values in global_values.items()},
            {name: float(np.std(values)) for name, values in global_values.items()},
        )

    def compare_probe(self, probe: Trace, variation: ReferenceVariation) -> dict[str, float]:
        """Return the local measures (higher is less similar) and the signed global measures.

        `NAME.excess` is the log ratio of a local measure to the references' mean.
        """
        channels = self._extract_aligned_channels(probe)
        measures = {}
        for name, value in _compute_local_measures(channels, self._prepared_templates).items():
            log_value = math.log(value + _FLOOR)
            log_mean = math.log(variation.local_means[name] + _FLOOR)
            measures[name] = log_value - _VARIATION_EXPONENT * log_mean
            measures[f"{name}.excess"] = log_value - log_mean
        for name, value in channels.global_measures.items():
            scale = math.sqrt(variation.global_standard_deviations[name] + 0.05)
            measures[name] = (value - variation.global_medians[name]) / scale
        return measures

    def _extract_aligned_channels(self, trace: Trace) -> ChannelFeatures:
        coarse_features = extract_strided_features(self._templates, trace)
        aligned = apply_affine_alignment(trace, coarse_features, self._medoid_features)
        stride = compute_frame_stride(self._templates, trace)
        return extract_channels(aligned, stride, learnt=compute_embedding(aligned))


def _compute_local_measures(
    probe: ChannelFeatures, templates: Sequence[_PreparedTemplate]
) -> dict[str, float]:
    """Compare `probe` with a blend of `templates`, each warped onto the probe's time axis."""
    template_count = len(templates)
    sequences = [template.alignment_features for template in templates]
    paths = compute_warping_paths(probe.alignment_features, sequences, STEP_PENALTY)
    # Shape (templates, frames, columns).
    residuals = np.empty((template_count, *probe.comparison_features.shape), np.float32)
    match_counts = sum(
        template.write_warped_rows(path, output)
        for template, path, output in zip(templates, paths, residuals, strict=True)
    )
    residuals -= probe.comparison_features
    frame_weights = match_counts * np.where(probe.down, 1, _PEN_UP_WEIGHT)
    frame_weights /= frame_weights.sum()
    # Column k flags the columns of group k, so a product with it sums by group.
    group_widths = [columns.stop - columns.start for columns in probe.group_columns.values()]
    group_indicators = np.eye(len(group_widths), dtype=np.float32).repeat(group_widths, axis=0)

    blend_weights = _compute_blend_weights(residuals[:, :, probe.group_columns["shape"]])
    blended_residuals = np.einsum("tn,tnc->nc", blend_weights, residuals)
    # A residual counts for more where the templates agree with each other.
    residuals -= blended_residuals
    squared_deviations = np.einsum("tnc,tnc->nc", residuals, residuals)
    scatter = np.sqrt(smooth_signal(squared_deviations @ group_indicators / template_count, 2))
    relative_scatter = scatter / (compute_mean(scatter) + EPSILON)
    distances = np.sqrt(blended_residuals**2 @ group_indicators) * 1.5 / (relative_scatter + 0.5)
    # A blend of few templates is itself noisy. Dividing by this lets one calibration serve all.
    noise_factor = math.sqrt(1 + 1 / template_count)
    group_measures = (frame_weights @ np.sqrt(distances)) ** 2 / noise_factor
    measures = dict(zip(probe.group_columns, group_measures.tolist(), strict=True))

    for name in _LOW_PASS_GROUPS:
        if name in probe.group_columns:
            smoothed = smooth_signal(blended_residuals[:, probe.group_columns[name]], 4)
            norms = np.sqrt((smoothed * smoothed).sum(1))
            measures[f"slow_{name}"] = float(frame_weights @ norms) / noise_factor
    off_diagonal_fractions = [
        2 - (len(probe.alignment_features) + len(sequence)) / len(path.probe_indices)
        for path, sequence in zip(paths, sequences, strict=True)
    ]
    mean_fraction = sum(off_diagonal_fractions) / template_count
    measures["rhythm"] = (min(off_diagonal_fractions) + mean_fraction) / 2
    return measures


def _compute_blend_weights(shape_residuals: Float32Array) -> Float32Array:
    """Return the softmin of the templates' smoothed distances, shape (templates, frames)."""
    squared_distances = np.einsum("tnc,tnc->nt", shape_residuals, shape_residuals)
    distances = smooth_signal(np.sqrt(squared_distances), 8).T
    gain = -_SOFTMIN_SHARPNESS / (compute_mean(distances.ravel()) + EPSILON)
    weights = np.exp((distances - distances.min(0)) * gain)
    normalised_weights: Float32Array = (weights / weights.sum(0)).astype(np.float32)
    return normalised_weights
