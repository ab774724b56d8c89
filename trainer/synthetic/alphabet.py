"""Cursive letters and flourishes, each drawn as a chain of circular arcs.

An arc is written `x,y,turn`: where it ends, and the degrees it turns on the way (anticlockwise is
positive). Lengths are in x-heights from the letter's left edge and the baseline, with y upwards.
A leading `^` marks a pen-up. A lowercase letter's first arc joins it to the previous letter.
"""

from dataclasses import dataclass
from math import radians


@dataclass(frozen=True, slots=True)
class GlyphArc:
    x: float
    y: float
    turn_rad: float
    is_pen_down: bool


Glyph = tuple[GlyphArc, ...]


def _parse_arc(text: str) -> GlyphArc:
    x, y, turn_deg = map(float, text.removeprefix("^").split(","))
    return GlyphArc(x, y, radians(turn_deg), is_pen_down=not text.startswith("^"))


def _parse_glyph(text: str) -> Glyph:
    return tuple(map(_parse_arc, text.split()))


LOWERCASE_GLYPHS = {
    "a": _parse_glyph("1.2,1,-50 .5,0,140 1.2,1,70 1.35,0,35"),
    "b": _parse_glyph("1,2.5,60 .7,0,65 1.2,.9,130 1.6,.7,70"),
    "c": _parse_glyph("1.1,1,-50 .9,0,180"),
    "d": _parse_glyph("1.2,1,-50 .5,0,140 1.3,2.3,50 1.35,0,25"),
    "e": _parse_glyph("1,1.05,80 .8,0,160"),
    "f": _parse_glyph("1,2.5,60 .6,-1.5,35 .7,.2,110"),
    "g": _parse_glyph("1.2,1,-50 .5,0,140 1.2,1,70 .7,-1.7,-50 1.1,.1,-90"),
    "h": _parse_glyph("1,2.5,65 .6,0,40 1.3,1,-45 1.5,0,15"),
    "i": _parse_glyph(".6,1.05,50 .7,0,30"),
    "j": _parse_glyph(".7,1,50 .2,-1.7,-50 .7,.1,-90"),
    "k": _parse_glyph("1,2.5,65 .6,0,40 1.4,1.1,-60 .8,.5,-90 1.5,0,20"),
    "l": _parse_glyph("1.1,2.6,60 .8,0,70"),
    "m": _parse_glyph(".6,1,-20 .6,0,-35 1.3,1,-35 1.3,0,-35 2,1,-35 2.15,0,10"),
    "n": _parse_glyph(".6,1,-20 .6,0,-35 1.3,1,-35 1.45,0,10"),
    "o": _parse_glyph("1,1,-40 .75,0,150 .9,1,160 1.5,.8,70"),
    "p": _parse_glyph(".6,1.1,40 .5,-1.5,0 1.2,1,-35 .9,0,-130"),
    "r": _parse_glyph(".55,1.2,40 1.15,.95,60 1.25,0,50"),
    "s": _parse_glyph(".8,1.2,35 1,.1,-60 .45,.1,-80"),
    "t": _parse_glyph(".65,2.1,35 .8,0,25"),
    "u": _parse_glyph(".55,1,50 .7,0,45 1.35,1,55 1.45,0,30"),
    "v": _parse_glyph(".5,1,-20 .9,0,20 1.35,1.05,60 1.8,.8,70"),
    "w": _parse_glyph(".5,1,45 .7,0,45 1.25,.9,50 1.45,0,45 1.9,1,80"),
    "y": _parse_glyph(".55,1,30 .7,0,55 1.35,1,55 .8,-1.7,-50 1.3,.1,-90"),
    "z": _parse_glyph(".8,1,-50 .6,0,-110 .5,-1.5,-130 1,.1,-80"),
}
VOWELS = "aaeeeiiouy"
CONSONANTS = "bcddfghhjklllmmnnnprrrssstttvwz"
DOTTED_LETTERS = "ij"
CROSSED_LETTERS = "t"

UPPERCASE_GLYPHS = (
    _parse_glyph("^0,0,0 1.4,3,25 2,0,5 ^.3,1,30 2.4,1.3,-15"),  # A
    _parse_glyph("^1.8,2.8,0 .4,0,140 1.9,2.7,60 2.1,0,30"),  # round A
    _parse_glyph("^.5,2.8,0 .4,0,0 1,3,-35 .8,1.6,-190 1.1,0,-190 .3,.4,-70"),  # B
    _parse_glyph("^.8,2,0 1.9,3,100 .2,1.3,120 1.7,.1,120"),  # C
    _parse_glyph("^.7,2.8,0 .4,0,-15 2.2,1.6,110 0,2.7,140"),  # D
    _parse_glyph("^1.7,2.8,0 1.1,1.7,220 .4,.2,140 1.8,.3,70"),  # E
    _parse_glyph("^1.1,2.8,0 .6,0,-25 ^0,2.7,0 2.5,3.1,-20 ^.3,1.4,0 1.8,1.6,0"),  # F
    _parse_glyph("^1.8,2.9,0 .6,.4,170 1.8,1.5,80 1,-1.6,-45 1.7,.2,-90"),  # G
    _parse_glyph("^.5,3,0 .3,0,-15 ^1.9,3,-20 1.7,0,15 .5,1.4,110 2.4,1.3,40"),  # H
    _parse_glyph("^1,.4,0 1.3,3.1,-100 .5,-1.6,-45 1.4,.4,-100"),  # J
    _parse_glyph("^.5,3,0 .3,0,-10 ^1.9,3,0 .5,1.4,-30 1.9,0,-25"),  # K
    _parse_glyph("^.3,1.7,0 1.7,3.1,100 .6,.1,30 0,.3,-150 2.1,-.1,-30"),  # L
    _parse_glyph("^0,0,0 .8,3,20 1.3,.6,10 2.2,2.9,15 2.6,0,20"),  # M
    # round M
    _parse_glyph("^0,2.2,0 .7,2.9,-90 .6,0,-20 1.6,2.6,-35 1.5,0,-25 2.4,2.2,-35 2.6,0,10"),
    _parse_glyph("^0,0,0 .6,3,15 1.6,0,15 2.3,3.2,10"),  # N
    _parse_glyph("^1.4,3,0 .9,0,140 1.2,3,150 2.3,2.1,110"),  # O
    _parse_glyph("^.7,2.8,0 .4,-.3,0 1,3.1,-40 .6,1.3,-220"),  # P
    _parse_glyph("^.6,2.8,0 .3,0,0 1,3.1,-40 .6,1.5,-210 2,0,-10"),  # R
    _parse_glyph("^1.9,2.8,0 .9,1.7,200 1,0,-170 0,.6,-70"),  # S
    _parse_glyph("^0,0,0 1.7,3.1,60 1.3,1.6,110 1,0,-140 .1,.8,-80"),  # looped S
    _parse_glyph("^-.3,2.7,0 2.6,3.1,-20 ^1.2,2.9,0 .9,0,-15"),  # T
    _parse_glyph("^0,2.8,0 .9,0,-20 2.1,3.2,-20"),  # V
    _parse_glyph("^.1,2.9,0 .6,0,30 1.4,2.2,25 1.8,0,25 2.6,3.1,50"),  # W
    _parse_glyph("^.2,2.9,0 .7,1.1,70 1.7,2.9,55 1,-1.6,-40 1.7,.2,-90"),  # Y
    _parse_glyph("^.1,2.7,0 1.9,3,25 0,0,0 2.2,0,-35"),  # Z
)

# Here x is a fraction of the name's width, not x-heights.
FLOURISH_GLYPHS = (
    _parse_glyph("1.25,.7,30"),  # a tail
    _parse_glyph("1.08,.4,60 .05,-1.1,15"),  # back under the name
    _parse_glyph("1.08,.3,60 .1,-.9,10 1.1,-1.2,-12"),  # and forth again
    _parse_glyph("^.05,-.9,-20 1.1,-.6,-12"),  # an underline
    _parse_glyph("1.05,2.6,110 -.08,1.8,50 .15,-1.2,120 1.15,-.4,25"),  # a ring round it
    _parse_glyph("1.08,2.2,50 .9,-2,-25 1.2,.3,-70"),  # a closing loop
    _parse_glyph("1.04,1.8,120 .15,.6,25 1.2,.8,15"),  # struck through
)
