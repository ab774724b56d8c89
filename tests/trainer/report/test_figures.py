import numpy as np
from matplotlib.colors import to_rgb

from trainer.report.figures import LEVEL_STYLES

LUMA_WEIGHTS = [0.299, 0.587, 0.114]


def test_each_deviation_level_is_darker_and_wider_than_previous():
    colours, line_widths = zip(*LEVEL_STYLES, strict=True)

    grey_levels = [np.dot(to_rgb(colour), LUMA_WEIGHTS) for colour in colours]

    assert np.all(np.diff(grey_levels) < -0.12)
    assert np.all(np.diff(line_widths) >= 1)
