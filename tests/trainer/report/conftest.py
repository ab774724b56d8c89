import pytest

from trainer.report import figures

EMPTY_SVG = b"<svg/>"


@pytest.fixture
def stub_figures(monkeypatch):
    """Skip the plotting, which is the slowest part of a report, in tests of the page's text."""
    monkeypatch.setattr(
        figures, "plot_signatures", lambda signatures, _: [EMPTY_SVG] * len(signatures)
    )
    monkeypatch.setattr(figures, "plot_deviation_overlays", lambda _: (EMPTY_SVG, EMPTY_SVG))
    monkeypatch.setattr(figures, "plot_time_functions", lambda *_: [])
