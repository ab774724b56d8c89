"""The intended shape of a signature: a random name, as target points joined by arcs."""

from copy import replace
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge.signature import Float64Array
from trainer.synthetic import alphabet
from trainer.synthetic.alphabet import Glyph, GlyphArc

_MIN_ARC_COUNT = 17  # enrolment would reject fewer as too simple
_MAX_ARC_COUNT = 44
_MAX_HEIGHT_MM = 32


@dataclass(frozen=True, slots=True, eq=False)
class TrajectoryPlan:
    """Arcs in writing order. Each starts where the previous one ends."""

    chord_mm: NDArray[np.complex128]  # shape (n_arcs,); x + iy, with y upwards
    turn_rad: Float64Array  # shape (n_arcs,); anticlockwise is positive
    is_pen_down: NDArray[np.bool_]  # shape (n_arcs,); the first and the last are always True

    def __len__(self) -> int:
        return len(self.chord_mm)

    @property
    def length_mm(self) -> Float64Array:
        """The length along each arc, shape (n_arcs,)."""
        return np.abs(self.chord_mm) / np.sinc(self.turn_rad / (2 * np.pi))


def generate_trajectory_plan(rng: np.random.Generator) -> TrajectoryPlan:
    """Return a random name in a random style, about 45 to 85 mm wide."""
    arcs: list[GlyphArc] = []
    while not _MIN_ARC_COUNT <= len(arcs) <= _MAX_ARC_COUNT:
        arcs = _generate_name_arcs(rng)
    x, y = np.array([(arc.x, arc.y) for arc in arcs]).T
    x = x * rng.uniform(0.85, 1.4) + y * rng.normal(0.3, 0.25)  # spacing and slant
    targets = (x + 1j * y) * np.exp(1j * rng.normal(0.07, 0.08))  # most baselines rise
    targets *= rng.uniform(48, 78) / np.ptp(targets.real)
    targets = targets.real + 1j * targets.imag * min(1, _MAX_HEIGHT_MM / np.ptp(targets.imag))
    turn_rad = np.array([arc.turn_rad for arc in arcs[1:]]) * rng.uniform(0.8, 1.1)
    is_pen_down = np.array([arc.is_pen_down for arc in arcs[1:]])
    plan = TrajectoryPlan(np.diff(targets), turn_rad, is_pen_down)
    return distort_trajectory_plan(plan, rng, magnitude=1.3)


def distort_trajectory_plan(
    plan: TrajectoryPlan, rng: np.random.Generator, magnitude: float
) -> TrajectoryPlan:
    """Add random variation. A `magnitude` of 1 is a typical subject's own variation."""

    def generate_noise(scale: float) -> Float64Array:
        return rng.normal(0, scale * magnitude, len(plan))

    def generate_complex_noise(scale: float) -> NDArray[np.complex128]:
        return np.asarray(generate_noise(scale) + 1j * generate_noise(scale))

    noise_scale_mm = np.sqrt(np.abs(plan.chord_mm) * np.median(np.abs(plan.chord_mm)))
    # The next arc corrects a target error, whereas a drift displaces all later arcs.
    target_error_mm = np.diff(noise_scale_mm * generate_complex_noise(0.05), prepend=0)
    drift_mm = noise_scale_mm * generate_complex_noise(0.025) * np.where(plan.is_pen_down, 1, 2.5)
    chord_mm = plan.chord_mm + target_error_mm + drift_mm
    chord_mm[[0, -1]] *= np.exp(rng.normal(0, 0.1 * magnitude, 2))  # the ends vary the most
    log_size, log_aspect, slant, rotation_rad = rng.normal(
        0, magnitude * np.array([0.04, 0.04, 0.04, 0.025])
    )
    chord_mm = chord_mm.real + chord_mm.imag * (slant + 1j * np.exp(log_aspect))
    is_short = plan.length_mm < 1.5 * np.median(plan.length_mm)
    skips_pen_up = is_short & (rng.random(len(plan)) < 0.04 * magnitude)
    return TrajectoryPlan(
        chord_mm=chord_mm * np.exp(log_size + 1j * rotation_rad),
        turn_rad=np.clip(plan.turn_rad + generate_noise(0.16), -4.2, 4.2),
        is_pen_down=plan.is_pen_down | skips_pen_up,
    )


def _generate_name_arcs(rng: np.random.Generator) -> list[GlyphArc]:
    """Return the arcs of one to three words, in x-heights. The first only positions the pen."""
    capital_size = rng.uniform(0.9, 1.6)
    arcs: list[GlyphArc] = []
    word_count = int(rng.choice([1, 2, 3], p=[0.35, 0.55, 0.1]))
    for word_index in range(word_count):
        left_x = max(arc.x for arc in arcs) + rng.uniform(0.2, 1.2) if arcs else 0.0
        capital = alphabet.UPPERCASE_GLYPHS[rng.integers(len(alphabet.UPPERCASE_GLYPHS))]
        arcs += _transform_glyph(capital, left_x, capital_size, capital_size)
        left_x = max(arc.x for arc in arcs[-len(capital) :]) - 0.2
        if word_index == word_count - 1 or rng.random() < 0.5:
            is_joined = arcs[-1].y < 1.5 and rng.random() < 0.7
            arcs += _generate_lowercase_arcs(rng, left_x, is_joined=is_joined)
        elif rng.random() < 0.5:
            arcs += _create_dot(left_x + 0.6, 0.1)
    if rng.random() < 0.75:
        flourish = alphabet.FLOURISH_GLYPHS[rng.integers(len(alphabet.FLOURISH_GLYPHS))]
        right_x = max(arc.x for arc in arcs)
        left_x = right_x * rng.uniform(0, 0.35)
        if flourish[0].is_pen_down and arcs[-1].y > 1.3:  # the last arc was a dot or a crossbar
            arcs.append(GlyphArc(right_x, 0.2, 0.0, is_pen_down=False))
        arcs += _transform_glyph(flourish, left_x, right_x - left_x, rng.uniform(0.9, 1.4))
    return arcs


def _generate_lowercase_arcs(
    rng: np.random.Generator, left_x: float, *, is_joined: bool
) -> list[GlyphArc]:
    """Return the rest of a word, with decreasing height, followed by its dots and crossbars."""
    arcs: list[GlyphArc] = []
    delayed_arcs: list[GlyphArc] = []
    height = 1.1
    height_ratio = rng.uniform(0.86, 1.0)
    is_vowel = rng.random() < 0.8
    for _ in range(rng.integers(2, 8)):
        letter = str(rng.choice(list(alphabet.VOWELS if is_vowel else alphabet.CONSONANTS)))
        letter_arcs = _transform_glyph(alphabet.LOWERCASE_GLYPHS[letter], left_x, 1.0, height)
        if not is_joined:
            letter_arcs[0] = replace(letter_arcs[0], is_pen_down=False)
        arcs += letter_arcs
        if letter in alphabet.DOTTED_LETTERS and rng.random() < 0.6:
            delayed_arcs += _create_dot(left_x + 0.8, 1.9)
        if letter in alphabet.CROSSED_LETTERS:
            delayed_arcs += [
                GlyphArc(left_x - 0.3, 1.5, 0.5, is_pen_down=False),
                GlyphArc(left_x + 1.9, 1.7, 0.0, is_pen_down=True),
            ]
        left_x = max(arc.x for arc in letter_arcs[-2:])
        height *= height_ratio
        is_vowel = rng.random() < (0.15 if is_vowel else 0.8)
        is_joined = rng.random() < 0.9
    return [*arcs, GlyphArc(left_x + 0.8, 0.45, 0.7, is_pen_down=True), *delayed_arcs]


def _transform_glyph(glyph: Glyph, left_x: float, x_scale: float, y_scale: float) -> list[GlyphArc]:
    return [replace(arc, x=left_x + arc.x * x_scale, y=arc.y * y_scale) for arc in glyph]


def _create_dot(x: float, y: float) -> list[GlyphArc]:
    return [
        GlyphArc(x, y, 0.4, is_pen_down=False),
        GlyphArc(x + 0.12, y - 0.1, 0.0, is_pen_down=True),
    ]
