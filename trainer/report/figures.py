"""The report's figures, as SVG. They contain no user-supplied text, and are legible in grey."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edge.features.preprocessing import Trace
from edge.features.signal import EPSILON
from edge.signature import Float64Array, Signature
from trainer.common.plotting import draw_signature, to_svg
from trainer.report.deviation import (
    DEVIATION_THRESHOLDS,
    SAMPLES_PER_S,
    DeviationAnalysis,
    ReferenceBand,
    wrap_degrees,
)

# The colour and the line width in points of each deviation level. Both increase in weight.
LEVEL_STYLES = (("#8fb0cc", 1.1), ("#d9730d", 2.2), ("#5e0b15", 3.6))
_INK_COLOUR = "#14181d"
_BAND_COLOUR = "#a9c4dc"
_INTERVAL_COLOUR = "#d9730d"
_MEDOID_INTERVAL_COLOUR = "#d4d8dd"
_PAGE_WIDTH_INCHES = 7.0
_MAX_CHART_DURATION_S = 10


def plot_signatures(signatures: Sequence[Signature], scales: Sequence[float]) -> list[bytes]:
    """Plot the raw coordinates of each signature, divided by its scale, in figures of one size."""
    trajectories = [
        signature.xy / scale for signature, scale in zip(signatures, scales, strict=True)
    ]
    extent = _compute_max_extent(trajectories)
    images = []
    for signature, xy in zip(signatures, trajectories, strict=True):
        figure, axes = _create_canvas(_PAGE_WIDTH_INCHES / 3, xy, extent, margin_fraction=0.04)
        draw_signature(axes, xy, signature.stroke, _INK_COLOUR, 0.7)
        images.append(to_svg(figure))
    return images


def plot_traces(traces: Sequence[Trace]) -> list[bytes]:
    """Plot the pen-down samples of each trace, in figures of one size."""
    if not traces:
        return []
    trajectories = [trace.xy[trace.down] for trace in traces]
    extent = _compute_max_extent(trajectories)
    images = []
    for trace, xy in zip(traces, trajectories, strict=True):
        figure, axes = _create_canvas(_PAGE_WIDTH_INCHES / 3, xy, extent, margin_fraction=0.04)
        _draw_samples(axes, trace, trace.down, _INK_COLOUR, 0.7)
        images.append(to_svg(figure))
    return images


def plot_deviation_overlays(analysis: DeviationAnalysis) -> tuple[bytes, bytes]:
    """Plot the probe by deviation level, and the medoid with the matching intervals shaded."""
    traces = (analysis.probe, analysis.medoid)
    extent = _compute_max_extent([trace.xy[trace.down] for trace in traces])
    return _plot_probe_overlay(analysis, extent), _plot_medoid_overlay(analysis, extent)


def _plot_probe_overlay(analysis: DeviationAnalysis, extent: Float64Array) -> bytes:
    probe = analysis.probe
    xy = probe.xy[probe.down]
    figure, axes = _create_canvas(_PAGE_WIDTH_INCHES / 2, xy, extent, margin_fraction=0.1)
    for level, (colour, line_width) in enumerate(LEVEL_STYLES):
        _draw_samples(axes, probe, analysis.deviation_levels >= level, colour, line_width)
    peak_indices = {interval.label: interval.peak_index for interval in analysis.intervals}
    _draw_labels(axes, probe, peak_indices)
    return to_svg(figure)


def _plot_medoid_overlay(analysis: DeviationAnalysis, extent: Float64Array) -> bytes:
    medoid = analysis.medoid
    xy = medoid.xy[medoid.down]
    figure, axes = _create_canvas(_PAGE_WIDTH_INCHES / 2, xy, extent, margin_fraction=0.1)
    peak_indices = {}
    for interval in analysis.intervals:
        medoid_indices = analysis.medoid_indices[interval.sample_slice]
        sample_mask = np.zeros_like(medoid.down)
        sample_mask[medoid_indices[0] : medoid_indices[-1] + 1] = True
        _draw_samples(axes, medoid, sample_mask, _MEDOID_INTERVAL_COLOUR, 5.0)
        peak_indices[interval.label] = analysis.medoid_indices[interval.peak_index]
    _draw_samples(axes, medoid, medoid.down, _INK_COLOUR, 0.9)
    _draw_labels(axes, medoid, peak_indices)
    return to_svg(figure)


def _compute_max_extent(trajectories: Sequence[Float64Array]) -> Float64Array:
    """Return the largest width and the largest height, shape (2,)."""
    return np.max([np.ptp(xy, axis=0) for xy in trajectories], axis=0)


def _create_canvas(
    width_inches: float, xy: Float64Array, extent: Float64Array, margin_fraction: float
) -> tuple[Figure, Axes]:
    """Return empty axes with equal scales, centred on `xy` and large enough for `extent`."""
    width, height = extent + 2 * margin_fraction * extent.max() + EPSILON
    aspect_ratio = float(np.clip(height / width, 0.4, 0.75))
    half_width = max(width, height / aspect_ratio) / 2
    half_height = half_width * aspect_ratio
    centre_x, centre_y = (xy.min(axis=0) + xy.max(axis=0)) / 2
    figure = Figure((width_inches, width_inches * aspect_ratio))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_xlim(centre_x - half_width, centre_x + half_width)
    axes.set_ylim(centre_y + half_height, centre_y - half_height)
    axes.axis("off")
    return figure, axes


def _draw_samples(
    axes: Axes, trace: Trace, sample_mask: np.ndarray, colour: str, line_width: float
) -> None:
    xy = np.where((sample_mask & trace.down)[:, None], trace.xy, np.nan)
    axes.plot(*xy.T, color=colour, lw=line_width, solid_capstyle="round")


def _draw_labels(axes: Axes, trace: Trace, indices_by_label: dict[str, int]) -> None:
    """Circle the first sample, and put each label at the top or bottom edge, whichever is near."""
    axes.plot(*trace.xy[0], "o", ms=6, mfc="none", mec=_INK_COLOUR, mew=0.8)
    points = {label: trace.xy[index] for label, index in indices_by_label.items()}
    left, right = axes.get_xlim()
    centre_y = np.mean(axes.get_ylim())
    last_label_x_by_y: dict[float, float] = {}  # In fractions of the axes.
    for label, (x, y) in sorted(points.items(), key=lambda item: item[1][0]):
        label_y = 0.95 if y < centre_y else 0.05
        min_label_x = last_label_x_by_y.get(label_y, 0.0) + 0.05
        label_x = min(max((x - left) / (right - left), min_label_x), 0.98)
        last_label_x_by_y[label_y] = label_x
        axes.annotate(
            label,
            (x, y),
            (label_x, label_y),
            textcoords="axes fraction",
            ha="center",
            va="center",
            fontsize=9,
            weight="bold",
            arrowprops={"arrowstyle": "-", "lw": 0.5, "linestyle": ":", "shrinkB": 0},
        )


def plot_time_functions(analysis: DeviationAnalysis, length_unit: str) -> list[bytes]:
    """Plot each curve with its band, and the deviation. A long probe takes several charts."""
    sample_count = len(analysis.deviation)
    chart_count = math.ceil(sample_count / SAMPLES_PER_S / _MAX_CHART_DURATION_S)
    return [
        _plot_time_chart(analysis, length_unit, slice(indices[0], indices[-1] + 1))
        for indices in np.array_split(np.arange(sample_count), chart_count)
    ]


def _plot_time_chart(analysis: DeviationAnalysis, length_unit: str, sample_slice: slice) -> bytes:
    unit_labels = {
        "speed": f"{length_unit}/s",
        "direction": "of travel",
        "curvature": f"log₁₀, {length_unit}⁻¹",
        "pressure change": "of usual, per s",
    }
    panel_count = len(analysis.bands) + 1
    height_inches = 0.8 * panel_count + 0.55  # Two charts fit on a page.
    figure = Figure((_PAGE_WIDTH_INCHES, height_inches))
    figure.subplots_adjust(
        left=0.105,
        bottom=0.38 / height_inches,
        right=0.995,
        top=1 - 0.17 / height_inches,
        hspace=0.12,
    )
    panels = list(figure.subplots(panel_count, sharex=True))
    t_s = (np.arange(len(analysis.deviation)) / SAMPLES_PER_S)[sample_slice]

    def mask_pen_ups(values: Float64Array) -> Float64Array:
        return np.where(analysis.probe.down[sample_slice], values[sample_slice], np.nan)

    for axes, (name, band) in zip(panels[:-1], analysis.bands.items(), strict=True):
        visible_band = ReferenceBand(
            mask_pen_ups(band.probe_values), mask_pen_ups(band.low), mask_pen_ups(band.high)
        )
        if name == "direction":
            _draw_direction_band(axes, t_s, visible_band)
        else:
            axes.fill_between(t_s, visible_band.low, visible_band.high, color=_BAND_COLOUR, lw=0.6)
            axes.plot(t_s, visible_band.probe_values, color=_INK_COLOUR, lw=0.9)
            axes.set_ylim(_compute_y_limits(band, analysis.probe.down))
        axes.set_ylabel(f"{name}\n{unit_labels[name]}", fontsize=7)
    _draw_deviation(panels[-1], t_s, mask_pen_ups(analysis.deviation), analysis.deviation.max())
    _draw_intervals(panels, analysis, sample_slice)
    for axes in panels:
        axes.tick_params(labelsize=7, length=2)
        axes.spines[["top", "right"]].set_visible(False)
        axes.yaxis.set_label_coords(-0.065, 0.5)
    return to_svg(figure)


def _draw_deviation(
    axes: Axes, t_s: Float64Array, deviation: Float64Array, max_deviation: float
) -> None:
    axes.plot(t_s, deviation, color=_INK_COLOUR, lw=0.9)
    for threshold, (colour, _), line_style in zip(
        DEVIATION_THRESHOLDS, LEVEL_STYLES[1:], (":", "--"), strict=True
    ):
        axes.axhline(threshold, color=colour, lw=0.8, linestyle=line_style)
    axes.set(xlim=t_s[[0, -1]], ylim=(0, max(2.0, 1.05 * max_deviation)))
    axes.set_ylabel("departure", fontsize=7)
    axes.set_xlabel("time in the questioned signature (s)", fontsize=7)


def _draw_intervals(
    panels: Sequence[Axes], analysis: DeviationAnalysis, sample_slice: slice
) -> None:
    """Shade the part of each interval that is within `sample_slice`, and label it at the top."""
    for interval in analysis.intervals:
        start = max(interval.sample_slice.start, sample_slice.start)
        stop = min(interval.sample_slice.stop, sample_slice.stop)
        if start >= stop:
            continue
        span_s = np.array([start, stop - 1]) / SAMPLES_PER_S
        transform = panels[0].get_xaxis_transform()
        panels[0].text(
            span_s.mean(),
            1.05,
            interval.label,
            transform=transform,
            ha="center",
            size=8,
            weight=700,
        )
        for axes in panels:
            axes.axvspan(*span_s, color=_INTERVAL_COLOUR, alpha=0.14, lw=0, zorder=0)


def _compute_y_limits(band: ReferenceBand, is_pen_down: np.ndarray) -> tuple[float, float]:
    """Return limits that contain all of the probe's curve, and the band except for rare spikes."""
    probe_values = band.probe_values[is_pen_down]
    band_low = band.low[is_pen_down]
    band_high = band.high[is_pen_down]
    low = min(probe_values.min(), np.percentile(band_low, 1))
    high = max(probe_values.max(), np.percentile(band_high, 99))
    max_extension = (high - low) / 2
    low = np.clip(band_low.min(), low - max_extension, low)
    high = np.clip(band_high.max(), high, high + max_extension)
    margin = 0.05 * (high - low) + 1e-3
    return low - margin, high + margin


def _draw_direction_band(axes: Axes, t_s: Float64Array, band: ReferenceBand) -> None:
    """Angles wrap at ±180°: the band continues at the opposite edge, and the line is broken."""
    sample_edges_s = np.repeat(t_s, 2) + np.tile([-0.5, 0.5], len(t_s)) / SAMPLES_PER_S
    for offset_degrees in (-360, 0, 360):
        low = np.repeat(band.low + offset_degrees, 2)
        high = np.repeat(band.high + offset_degrees, 2)
        is_visible = ((high > -180) & (low < 180)).tolist()
        axes.fill_between(sample_edges_s, low, high, where=is_visible, color=_BAND_COLOUR, lw=0)
    angles = wrap_degrees(band.probe_values)
    wrap_indices = np.flatnonzero(np.abs(np.diff(angles)) > 180) + 1
    line_points = np.insert(np.column_stack([t_s, angles]), wrap_indices, np.nan, axis=0)
    axes.plot(*line_points.T, color=_INK_COLOUR, lw=0.9)
    axes.set_ylim(-180, 180)
    axes.set_yticks([-180, -90, 0, 90, 180], ["left", "down", "right", "up", "left"])
