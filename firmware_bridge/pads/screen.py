"""Renders the image for a pad's screen: a prompt, a signature line and three buttons."""

import textwrap
import unicodedata

from firmware_bridge.events import Button, Key

# Fractions of the screen's height
BUTTON_TOP_FRACTION = 0.84
_TEXT_HEIGHT_FRACTION = 0.08
_MARGIN_FRACTION = 0.02
_BASELINE_FRACTION = 0.68

_MAX_PROMPT_LINES = 2
_MAX_PROMPT_CHARS = 200
_BLACK = 0
_WHITE = 1

_Rectangle = tuple[float, float, float, float]  # left, top, right, bottom


def create_buttons(size_mm: tuple[float, float]) -> tuple[Button, ...]:
    rectangles = _compute_button_rectangles(*size_mm)
    return tuple(Button(key, *rectangle) for key, rectangle in rectangles.items())


def _compute_button_rectangles(width: float, height: float) -> dict[Key, _Rectangle]:
    margin = height * _MARGIN_FRACTION
    column_width = width / len(Key)
    top = height * BUTTON_TOP_FRACTION
    bottom = height - margin
    return {
        key: (index * column_width + margin, top, (index + 1) * column_width - margin, bottom)
        for index, key in enumerate(Key)
    }


def render_prompt(prompt: str, size_px: tuple[int, int]) -> bytes:
    """Return the rows from the top at 1 bit per pixel. Bit 7 is leftmost, and 1 is white."""
    # Imported here so that only terminals whose pad has a screen use memory for Pillow.
    from PIL import Image, ImageDraw, ImageFont

    width_px, height_px = size_px
    row_bytes = (width_px + 7) // 8
    image = Image.new("1", (row_bytes * 8, height_px), _WHITE)
    canvas = ImageDraw.Draw(image)
    margin_px = round(height_px * _MARGIN_FRACTION)
    font_size_px = max(12, round(height_px * _TEXT_HEIGHT_FRACTION))
    text = prompt[:_MAX_PROMPT_CHARS].strip() or "Please sign"
    font: ImageFont.FreeTypeFont | ImageFont.ImageFont
    try:
        font = ImageFont.truetype("DejaVuSans.ttf", font_size_px)
    except OSError:
        font = ImageFont.load_default(font_size_px)
        text = _convert_to_ascii(text)  # Pillow's default font has few other glyphs

    for column_count in range(max(len(text), 4), 3, -1):
        lines = textwrap.wrap(text, column_count, max_lines=_MAX_PROMPT_LINES, placeholder="...")
        if all(font.getlength(line, mode="1") <= width_px - 4 * margin_px for line in lines):
            break
    canvas.multiline_text((2 * margin_px, margin_px), "\n".join(lines), _BLACK, font)

    baseline_px = round(height_px * _BASELINE_FRACTION)
    canvas.line((width_px * 0.06, baseline_px, width_px * 0.94, baseline_px), _BLACK)
    for key, (left, top, right, bottom) in _compute_button_rectangles(width_px, height_px).items():
        background = _BLACK if key is Key.OK else _WHITE
        foreground = _WHITE if key is Key.OK else _BLACK
        centre = ((left + right) // 2, (top + bottom) // 2)
        canvas.rectangle((left, top, right, bottom), fill=background, outline=_BLACK)
        canvas.text(centre, key.value, foreground, font, anchor="mm")
    return image.tobytes()


def _convert_to_ascii(text: str) -> str:
    decomposed = unicodedata.normalize("NFKD", text.replace("€", "EUR").replace("£", "GBP"))
    unaccented = "".join(char for char in decomposed if not unicodedata.combining(char))
    return unaccented.encode("ascii", "replace").decode()
