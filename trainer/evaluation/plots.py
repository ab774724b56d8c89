"""The evaluation report's figures, as SVG."""

from collections.abc import Mapping, Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from edge.signature import Float64Array, Signature
from edge.verification.calibration import MAX_LOG10_LR
from trainer.common.plotting import draw_signature, to_svg
from trainer.evaluation.results import EvaluationResults

_DET_TICKS_PERCENT = np.array([0.1, 0.5, 1, 2, 5, 10, 20, 40])
TRIAL_KIND_COLOURS = {
    "reference": "#555555",
    "genuine": "#1b6ca8",
    "skilled": "#c8452c",
    "random": "#b08a00",
}
_METHOD_COLOURS = matplotlib.colormaps["tab20"](np.r_[0:20:2, 1:20:2])


def _create_chart(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure((4.8, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.grid(alpha=0.3)
    return figure, axes


def _to_normal_deviates(rates: Float64Array) -> Float64Array:
    return ndtri(np.clip(rates, 1e-5, 1 - 1e-5))


def plot_det_curves(results_by_method: Mapping[str, EvaluationResults], forgery_kind: str) -> bytes:
    figure, axes = _create_chart(f"{forgery_kind} forgeries accepted (%)", "genuine rejected (%)")
    for (method, results), colour in zip(results_by_method.items(), _METHOD_COLOURS, strict=False):
        if distribution := results.compute_distribution(forgery_kind):
            false_reject_rates, false_accept_rates = distribution.compute_error_curve()
            x = _to_normal_deviates(false_accept_rates)
            y = _to_normal_deviates(false_reject_rates)
            axes.plot(x, y, label=method, color=colour)
    ticks = ndtri(_DET_TICKS_PERCENT / 100)
    tick_labels = [f"{percent:g}" for percent in _DET_TICKS_PERCENT]
    limits = (ndtri(0.0005), ndtri(0.6))
    axes.plot(limits, limits, ":", color="grey")
    axes.set_xticks(ticks, tick_labels)
    axes.set_yticks(ticks, tick_labels)
    axes.set(xlim=limits, ylim=limits)
    axes.legend(fontsize="small", ncols=2)
    return to_svg(figure)


def plot_tippett_curves(results: EvaluationResults) -> bytes:
    figure, axes = _create_chart("log10 likelihood ratio", "trials above it (%)")
    for kind in np.unique(results.trial_kinds):
        log10_lr = np.r_[-MAX_LOG10_LR, np.sort(results.log10_lr[results.trial_kinds == kind])]
        percent_above = np.linspace(100, 0, len(log10_lr))
        axes.step(log10_lr, percent_above, where="post", label=kind, color=TRIAL_KIND_COLOURS[kind])
    axes.axvline(0, color="grey", linestyle=":")
    axes.legend()
    return to_svg(figure)


def plot_calibration_curve(results: EvaluationResults) -> bytes:
    """Plot the reported likelihood ratio against its isotonic recalibration."""
    figure, axes = _create_chart("stated log10 LR", "log10 LR that the trials support")
    if distribution := results.compute_distribution(results.primary_forgery_kind):
        posterior = np.clip(distribution.compute_isotonic_posterior(), 1e-6, 1 - 1e-6)
        recalibrated_log10_lr = np.log10(posterior / (1 - posterior))
        axes.plot(distribution.log10_lr, recalibrated_log10_lr, color=TRIAL_KIND_COLOURS["genuine"])
    axes.plot((-4, 4), (-4, 4), ":", color="grey")
    axes.set(xlim=(-4, 4), ylim=(-4, 4))
    return to_svg(figure)


def plot_signature_row(panels: Sequence[tuple[str, str, Signature]]) -> bytes:
    """Draw each (kind, title, signature) side by side."""
    figure = Figure((3.2 * len(panels), 1.9), layout="constrained")
    axes_row = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (kind, title, signature) in zip(axes_row, panels, strict=True):
        draw_signature(axes, signature.xy, signature.stroke, TRIAL_KIND_COLOURS[kind], 1)
        axes.set_title(title, fontsize=9)
        axes.set_aspect("equal", adjustable="datalim")
        axes.invert_yaxis()
        axes.axis("off")
    return to_svg(figure)
