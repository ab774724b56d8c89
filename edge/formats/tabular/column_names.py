"""Maps the column names of a signature table to roles, such as x or time, and to units."""

import re
from functools import lru_cache
from typing import NamedTuple

from edge.errors import FormatError
from edge.formats.tabular.table import MAX_COLUMN_NAME_CHARS, tokenise_column_name
from edge.formats.units import MM_PER_UNIT, MS_PER_UNIT

# The names for each role, in lower case without separators, in order of preference.
_NAMES_BY_ROLE = {
    "x": "x splinex posx xpos positionx xposition xcoord xcoordinate coordx penx pointx clientx",
    "y": "y spliney posy ypos positiony yposition ycoord ycoordinate coordy peny pointy clienty",
    "time": "t time timestamp sensortimestamp tstamp ts elapsed elapsedtime pointtime "
    "zeit temps tiempo",
    "dt": "dt deltat deltatime timedelta",
    "pressure": "pressure p force f sensorpressure penpressure pres press pointpressure "
    "normalpressure druck pression presi\u00f3n",
    "down": "down pendown isdown contact tip tipswitch button buttonstatus penstatus penstate",
    "up": "penup",
    "stroke": "stroke strokeid strokeindex strokeidx strokenumber strokeno strich",
    "idx": "idx",
    "signature": "signatureid signatureno signaturenumber sigid",
    "source": "source",
    "points": "points",
}
_ROLE_AND_RANK_BY_NAME = {
    name: (role, rank)
    for role, names in _NAMES_BY_ROLE.items()
    for rank, name in enumerate(names.split())
}
_DEVICE_UNIT = ""
_ALIASES_BY_UNIT = {
    "mm": "millimetres millimeters",
    "in": "inch inches",
    "s": "sec secs second seconds",
    "ms": "msec millis millisecond milliseconds",
    "us": "\u03bcs usec micros microseconds",
    "ns": "nanos nanoseconds",
    # In a table, "pt" means screen points, which have no physical size.
    _DEVICE_UNIT: "px pixel pixels pt dip dp counts dev units raw level levels norm normalized n "
    "frac",
}
_UNIT_BY_NAME = {
    **{unit: unit for unit in (_DEVICE_UNIT, *MM_PER_UNIT, *MS_PER_UNIT)},
    **{alias: unit for unit, aliases in _ALIASES_BY_UNIT.items() for alias in aliases.split()},
}
_UNIT_SCALES_BY_ROLE = {"x": MM_PER_UNIT, "y": MM_PER_UNIT, "time": MS_PER_UNIT, "dt": MS_PER_UNIT}
_NAME_WITH_JOINED_UNIT = re.compile(r"\A([xyt]|time|timestamp)(mm|ms)\Z", re.IGNORECASE)


class ColumnSpec(NamedTuple):
    role: str
    rank: int  # of the name among those for `role`; 0 is preferred
    unit_scale: float | None  # millimetres or milliseconds per unit


def get_unit_scale(role: str, unit_text: str) -> float | None:
    return _UNIT_SCALES_BY_ROLE.get(role, {}).get(_parse_unit(unit_text) or _DEVICE_UNIT)


def is_unit(role: str, unit_text: str) -> bool:
    return _parse_unit(unit_text) == _DEVICE_UNIT or get_unit_scale(role, unit_text) is not None


def is_signature_header(row: list[str]) -> bool:
    specs = (_parse_column_name(cell.strip()[:MAX_COLUMN_NAME_CHARS]) for cell in row)
    roles = {spec.role for spec in specs if spec}
    return "x" in roles and "y" in roles


def select_columns(column_names: list[str]) -> dict[str, tuple[int, float | None]]:
    """Return the column index and unit scale for each role. A column with a unit is preferred."""
    specs = [_parse_column_name(name[:MAX_COLUMN_NAME_CHARS]) for name in column_names]
    candidates = [spec for spec in specs if spec]
    candidates.sort(key=lambda spec: (spec.unit_scale is None, spec.rank))
    columns = {}
    for spec in candidates:
        if spec.role not in columns:
            if specs.count(spec) > 1:
                raise FormatError(f"two columns contain {spec.role}", "delete or rename one")
            columns[spec.role] = (specs.index(spec), spec.unit_scale)
    return columns


def _parse_unit(unit_text: str) -> str | None:
    tokens = tokenise_column_name(unit_text)
    if len(tokens) > 1 and tokens[0] == "in":  # the preposition, as in "time in ms"
        tokens = tokens[1:]
    return _UNIT_BY_NAME.get("".join(tokens))


@lru_cache(maxsize=1024)
def _parse_column_name(column_name: str) -> ColumnSpec | None:
    """Match the longest known prefix that is followed by a unit, by brackets or by nothing."""
    tokens = tokenise_column_name(_NAME_WITH_JOINED_UNIT.sub(r"\1 \2", column_name))
    unbracketed_count = len(tokenise_column_name(re.split(r"[(\[]", column_name)[0]))
    for prefix_length in range(len(tokens), 0, -1):
        prefix = "".join(tokens[:prefix_length])
        if prefix in _ROLE_AND_RANK_BY_NAME:
            role, rank = _ROLE_AND_RANK_BY_NAME[prefix]
            unit_text = " ".join(tokens[prefix_length:])
            if prefix_length == unbracketed_count or is_unit(role, unit_text):
                return ColumnSpec(role, rank, get_unit_scale(role, unit_text))
    return None
