"""ISO/IEC 19794-7 full-format records. Reads the 2007 and 2014 editions, and writes 2007."""

import math
import re
import struct
from copy import replace
from dataclasses import dataclass

import numpy as np

from edge.errors import FormatError
from edge.formats.errors import CORRUPT_FILE_REMEDY, LossyConversionError, UnsupportedFormatError
from edge.formats.limits import check_point_count
from edge.formats.result import ParseResult
from edge.formats.timing import detect_unmarked_pen_ups, infer_time_unit
from edge.formats.units import MS_PER_UNIT
from edge.signature import Float64Array, Signature, segment_pen_down_strokes

_MAGIC = b"SDI\0"
_VERSION_2007 = b" 10\0"
_VERSION_2014 = b"020\0"
_SUPPORTED_HEADER = re.compile(_MAGIC + b"(%s|%s)" % (_VERSION_2007, _VERSION_2014))
_MAX_WRAPPER_BYTES = 1024
# In the order of their inclusion bits, most significant first.
_CHANNEL_NAMES = tuple("X Y Z VX VY AX AY T DT F S TX TY AZ EL R".split())  # noqa: SIM905
_USED_CHANNEL_NAMES = ("X", "Y", "T", "DT", "F", "S")
_SCALE_FLAG = 0x80
_STATISTICS_FLAGS = 0x78
_CONSTANT_FLAG = 0x04
_SIGNED_OFFSET = 32768  # the stored value of zero in a signed channel
_MAX_STORED_VALUE = 65535
_MIN_SCALE_PER_METRE = 1000  # in a 2007 record, a smaller scale is per millimetre
_SCALE_300_DPI = 11812
_SCALE_CODE_1000 = 0xCFA0
_MAX_SCALE_CODE = 0xFFFF
_SCALE_EXPONENT_STEP = 0x800
_VALID_NONZERO_SWITCH_VALUES: tuple[set[int], ...] = (set(), {1}, {0x80})


@dataclass(frozen=True, slots=True)
class _IsoChannel:
    scale: float | None  # counts per unit
    is_constant: bool  # a constant channel is omitted from the samples


class _ByteCursor:
    def __init__(self, data: bytes, offset: int) -> None:
        self.data = data
        self.offset = offset

    def read_bytes(self, size: int) -> bytes:
        if self.offset + size > len(self.data):
            raise FormatError("the ISO record ends early", CORRUPT_FILE_REMEDY)
        self.offset += size
        return self.data[self.offset - size : self.offset]

    def read_integer(self, size: int) -> int:
        return int.from_bytes(self.read_bytes(size), "big")


def decode_scale(scale_code: int) -> float:
    """Decode five bits of exponent and eleven of fraction: 0x8000 is 1, and 0xCFA0 is 1000."""
    return math.ldexp(1 + (scale_code & 0x7FF) / 2048, (scale_code >> 11) - 16)


def is_iso_record(data: bytes) -> bool:
    return _MAGIC in data[: _MAX_WRAPPER_BYTES + len(_MAGIC)]


def describe_skipped_signatures(signature_count: int) -> tuple[str, ...]:
    if signature_count > 1:
        return (f"left out: all but the first of {signature_count} signatures",)
    return ()


def parse_iso_record(data: bytes) -> ParseResult:
    header = _SUPPORTED_HEADER.search(data, 0, _MAX_WRAPPER_BYTES + 8)
    if not header:
        version = data.partition(_MAGIC)[2][:4]
        raise UnsupportedFormatError(
            f"ISO/IEC 19794-7 of an unknown version ({version.hex(' ')}: {repr(version)[1:]})",
            "export the 2007 or the 2014 edition, unencrypted",
        )
    cursor = _ByteCursor(data, header.end())
    is_2007 = header[1] == _VERSION_2007
    notes = [] if is_2007 else list(describe_skipped_signatures(_read_2014_headers(cursor)))
    channels = _read_channel_descriptions(cursor)
    if is_2007:
        cursor.read_bytes(2)  # a reserved byte, and the flag for vendor data after the samples
    samples = _read_samples(cursor, channels)
    if ignored_names := [name for name in channels if name not in _USED_CHANNEL_NAMES]:
        notes.append(f"left out: the channels {', '.join(ignored_names)}")

    xy = np.column_stack([samples["X"], samples["Y"]]) - _SIGNED_OFFSET
    t_ms = _compute_times_ms(channels, samples, notes)
    stroke_starts = None
    if "S" in samples:
        is_down = samples["S"] > 0
    elif "F" in samples and samples["F"].any():
        is_down = samples["F"] > 0
    else:
        is_down = np.ones(len(xy), dtype=bool)
        if t_ms is not None:
            stroke_starts = detect_unmarked_pen_ups(xy, t_ms)
    pressure = samples["F"] / (channels["F"].scale or 1) if "F" in samples else None
    raw_signature = Signature(
        xy=xy[is_down],
        stroke=segment_pen_down_strokes(is_down, stroke_starts),
        t_ms=None if t_ms is None else t_ms[is_down],
        pressure=None if pressure is None else pressure[is_down],
    )
    signature = _convert_coordinates(raw_signature, channels, is_2007, notes)
    format_name = "iso19794-7:2007" if is_2007 else "iso19794-7:2014"
    return ParseResult(format_name, signature, tuple(notes), raw_signature)


def _read_2014_headers(cursor: _ByteCursor) -> int:
    """Advance `cursor` to the first representation's channels. Return the representation count."""
    cursor.read_bytes(4)  # record length
    representation_count = cursor.read_integer(2)
    if not representation_count:
        raise FormatError("the ISO record contains no signature", "export it again")
    # Certification flag, representation length, date, technology, vendor and device type.
    cursor.read_bytes(1 + 4 + 9 + 1 + 2 + 2)
    quality_block_count = cursor.read_integer(1)
    cursor.read_bytes(5 * quality_block_count)
    return representation_count


def _read_channel_descriptions(cursor: _ByteCursor) -> dict[str, _IsoChannel]:
    inclusion_bits = cursor.read_integer(2)
    channels = {}
    for index, name in enumerate(_CHANNEL_NAMES):
        if inclusion_bits & (0x8000 >> index):
            flags = cursor.read_integer(1)
            scale = decode_scale(cursor.read_integer(2)) if flags & _SCALE_FLAG else None
            cursor.read_bytes(2 * (flags & _STATISTICS_FLAGS).bit_count())
            channels[name] = _IsoChannel(scale, bool(flags & _CONSTANT_FLAG))
    if any(name not in channels or channels[name].is_constant for name in "XY"):
        raise FormatError("the ISO record has no X or no Y channel", "export it with both")
    return channels


def _read_samples(cursor: _ByteCursor, channels: dict[str, _IsoChannel]) -> dict[str, Float64Array]:
    sample_count = cursor.read_integer(3)
    check_point_count(sample_count)
    samples_offset = cursor.offset
    names = [name for name, channel in channels.items() if not channel.is_constant]
    for switch_type in (">u1", ">u2"):  # the tip switch is one byte, but one known writer uses two
        row_type = np.dtype([(name, switch_type if name == "S" else ">u2") for name in names])
        cursor.offset = samples_offset
        rows = np.frombuffer(cursor.read_bytes(sample_count * row_type.itemsize), row_type)
        if "S" not in names or set(rows["S"].tolist()) - {0} in _VALID_NONZERO_SWITCH_VALUES:
            return {name: rows[name].astype(np.float64) for name in names}
    raise FormatError("the ISO record's tip switch is neither on nor off", CORRUPT_FILE_REMEDY)


def _compute_times_ms(
    channels: dict[str, _IsoChannel], samples: dict[str, Float64Array], notes: list[str]
) -> Float64Array | None:
    if "T" in samples and (samples["T"].any() or "DT" not in channels):
        ticks = samples["T"]
        ticks_per_second = channels["T"].scale
        wrap_counts = np.cumsum(np.diff(ticks, prepend=ticks[:1]) < -_SIGNED_OFFSET)
        if wrap_counts.any():
            ticks = ticks + wrap_counts * (_MAX_STORED_VALUE + 1)
            notes.append("the time overflows its 16 bits, and is unwrapped")
    elif "DT" in samples:
        ticks = np.cumsum(samples["DT"]) - samples["DT"][:1]
        ticks_per_second = channels["DT"].scale
    elif "DT" in channels and channels["DT"].scale:
        ticks = np.arange(len(samples["X"]), dtype=np.float64)
        ticks_per_second = channels["DT"].scale
        notes.append("the samples are evenly timed, so pauses between strokes may be missing")
    else:
        return None
    if ticks_per_second:
        return ticks * 1000 / ticks_per_second
    unit = infer_time_unit(ticks, np.zeros(len(ticks), dtype=np.int64))
    notes.append(f"the time has no scale, and is taken to be in {unit}")
    return ticks * MS_PER_UNIT[unit]


def _convert_coordinates(
    raw_signature: Signature, channels: dict[str, _IsoChannel], is_2007: bool, notes: list[str]
) -> Signature:
    """Return the signature with y downwards, and in millimetres if both axes have a scale."""
    x_scale = channels["X"].scale
    y_scale = channels["Y"].scale
    # The standard's y increases upwards. The only known writer of evenly timed 300 dpi records
    # has it downwards.
    is_evenly_timed = "DT" in channels and channels["DT"].is_constant
    is_y_upwards = not (y_scale == _SCALE_300_DPI and is_evenly_timed)
    notes.append(
        f"y is taken to grow {'upwards' if is_y_upwards else 'downwards'}; vendors differ, so if "
        "the ink is upside down, use `padsign convert --flip-y`"
    )
    xy = raw_signature.xy * [1, -1 if is_y_upwards else 1]
    if not x_scale or not y_scale:
        return replace(raw_signature, xy=xy)
    is_per_metre = is_2007 and max(x_scale, y_scale) >= _MIN_SCALE_PER_METRE
    mm_per_unit = 1000 if is_per_metre else 1
    return replace(raw_signature, xy=xy / [x_scale, y_scale] * mm_per_unit, in_mm=True)


def render_iso_record(signature: Signature) -> bytes:
    """Return a 2007 record with X, Y, T, S and, if pressure was measured, an unscaled F."""
    channels = _quantise_channels(signature)
    # Each stroke starts with a pen-up copy of its first sample.
    stroke_starts = np.flatnonzero(np.diff(signature.stroke, prepend=-1))
    row_type = [(name, ">u1" if name == "S" else ">u2") for name in channels]
    rows = np.empty(signature.point_count + len(stroke_starts), row_type)
    for name, (_, values) in channels.items():
        pen_up_values = 0 if name in ("F", "S") else values[stroke_starts]
        rows[name] = np.insert(values, stroke_starts, pen_up_values)
    inclusion_bits = sum(0x8000 >> _CHANNEL_NAMES.index(name) for name in channels)
    descriptions = b"".join(
        b"\0" if scale_code is None else struct.pack(">BH", _SCALE_FLAG, scale_code)
        for scale_code, _ in channels.values()
    )
    header = _MAGIC + _VERSION_2007 + inclusion_bits.to_bytes(2, "big") + descriptions + b"\0\0"
    return header + len(rows).to_bytes(3, "big") + rows.tobytes()


def _quantise_channels(signature: Signature) -> dict[str, tuple[int | None, Float64Array]]:
    """Return the scale code (None if unscaled) and the values to store, by channel name."""
    if signature.t_ms is None:
        raise LossyConversionError("ISO/IEC 19794-7 needs timing, and this signature has none")
    xy_scale_code, xy = _quantise_xy(signature.xy * [1, -1], signature.in_mm)
    t_ms = np.round(signature.t_ms - signature.t_ms.min(initial=np.inf))
    if t_ms.max(initial=0) > _MAX_STORED_VALUE or np.any(np.diff(t_ms) < -_SIGNED_OFFSET):
        raise LossyConversionError(
            "ISO/IEC 19794-7 stores at most 65.5 s, and this signature's timestamps span more"
        )
    channels = {
        "X": (xy_scale_code, xy[:, 0]),
        "Y": (xy_scale_code, xy[:, 1]),
        "T": (_SCALE_CODE_1000, t_ms),
    }
    if signature.pressure is not None and signature.has_pressure:
        if signature.pressure.min() < 0:
            raise LossyConversionError(
                "ISO/IEC 19794-7 cannot store this signature's negative pressure"
            )
        channels["F"] = (None, _scale_to_integers(signature.pressure, signature.pressure.max()))
    channels["S"] = (None, np.ones(signature.point_count))
    return channels


def _quantise_xy(xy: Float64Array, in_mm: bool) -> tuple[int | None, Float64Array]:
    """Return the scale code (None unless `in_mm`) and the values to store."""
    if not len(xy):
        return None, xy
    span = float(np.ptp(xy, axis=0).max())
    scale_code = None
    if in_mm:
        scale_code = _MAX_SCALE_CODE  # the finest scale, which is halved until `span` fits
        while span / 1000 * decode_scale(scale_code) >= _MAX_STORED_VALUE:
            scale_code -= _SCALE_EXPONENT_STEP
            if decode_scale(scale_code) < _MIN_SCALE_PER_METRE:
                raise LossyConversionError("ISO/IEC 19794-7 cannot store ink of this size")
        counts = np.round(xy / 1000 * decode_scale(scale_code))
    else:
        counts = _scale_to_integers(xy, span)
    if np.abs(counts).max() < _SIGNED_OFFSET:
        return scale_code, counts + _SIGNED_OFFSET
    return scale_code, counts - counts.min(axis=0)


def _scale_to_integers(values: Float64Array, span: float) -> Float64Array:
    """Scale `values` by a power of ten and round them.

    The power is the smallest that keeps all digits, or else the largest at which `span` fits.
    """
    max_power = 0
    if span:
        max_power = min(math.floor(math.log10(_MAX_STORED_VALUE - 1) - math.log10(span)), 30)
    for power in range(min(max_power, 0), max_power + 1):
        scaled = values * 10.0**power
        if np.abs(scaled - np.round(scaled)).max() < 1e-6 and span * 10.0**power >= 0.5:
            break
    return np.round(scaled)
