"""InkML contexts: the channels and units of a trace, including inherited definitions."""

import math
from copy import replace
from dataclasses import dataclass
from datetime import UTC, datetime
from xml.etree.ElementTree import Element

from edge.errors import FormatError
from edge.formats.errors import CORRUPT_FILE_REMEDY, FormatLimitError
from edge.formats.limits import MAX_INKML_CHANNELS, check_nesting_depth
from edge.formats.units import MM_PER_UNIT, MS_PER_UNIT

_CHANNEL_ALIASES = {"TIME": "T", "TIMESTAMP": "T", "P": "F", "PRESSURE": "F", "FORCE": "F"}
_BOOLEAN_DEFAULTS = {"T": 1.0, "F": 0.0}
_Resolution = tuple[float, str]  # (counts per unit, unit)


@dataclass(frozen=True, slots=True)
class InkmlChannel:
    name: str  # upper case
    unit: str = ""
    sign: float = 1.0
    default: float = math.nan
    is_intermittent: bool = False
    origin_ms: float | None = None  # the timestamp that a time channel is relative to


@dataclass(frozen=True, slots=True)
class InkmlContext:
    channels: tuple[InkmlChannel, ...] = (InkmlChannel("X"), InkmlChannel("Y"))
    resolutions: tuple[tuple[str, _Resolution], ...] = ()  # by channel name
    device_model: str | None = None
    origin_ms: float = 0.0  # the timestamp that a trace's timeOffset is relative to

    def get_unit_scale(self, channel: InkmlChannel) -> float | None:
        """Return millimetres per count (milliseconds for T), or None if the unit is unknown."""
        counts_per_unit, unit = dict(self.resolutions).get(channel.name, (1.0, ""))
        unit_scales = MS_PER_UNIT if channel.name == "T" else MM_PER_UNIT
        unit_scale = unit_scales.get(unit or channel.unit)
        return unit_scale / counts_per_unit if unit_scale and counts_per_unit > 0 else None


def parse_numeric_attribute(element: Element, name: str, default: float = math.nan) -> float:
    text = element.get(name)
    try:
        return float(text.replace(",", ".")) if text else default
    except ValueError:
        raise FormatError(
            f"the attribute {name} of <{element.tag}> is {text!r:.40}, not a number",
            CORRUPT_FILE_REMEDY,
        ) from None


class InkmlDefinitions:
    """Resolves references between elements. Each element is parsed once and then cached."""

    def __init__(self, root: Element) -> None:
        self._elements_by_id = {
            element.attrib["id"]: element for element in root.iter() if element.get("id")
        }
        self._contexts: dict[Element, InkmlContext] = {}
        self._trace_formats: dict[Element, tuple[InkmlChannel, ...]] = {}
        self._ink_sources: dict[Element, InkmlContext] = {}

    def resolve_reference(self, element: Element, attribute: str) -> Element | None:
        """Return the element that `attribute` refers to; None if it is absent or a default."""
        target_id = element.get(attribute, "").removeprefix("#")
        target = self._elements_by_id.get(target_id)
        if target is None and target_id and not target_id.startswith("Default"):
            raise FormatError(
                f"<{element.tag}> refers to {target_id[:40]!r}, which the file does not define",
                "export the ink with its definitions",
            )
        return target

    def resolve_context(
        self, element: Element, enclosing_context: InkmlContext, depth: int = 0
    ) -> InkmlContext:
        """Return the context that `element` refers to, or else `enclosing_context`."""
        if not element.get("contextref"):
            return enclosing_context
        target = self.resolve_reference(element, "contextref")
        if target is None:
            return InkmlContext()
        return self.apply_context(target, InkmlContext(), depth + 1)

    def apply_context(
        self, element: Element, current_context: InkmlContext, depth: int = 0
    ) -> InkmlContext:
        """Return `current_context` as modified by a <context>, <inkSource> or <traceFormat>."""
        check_nesting_depth(depth)
        if element in self._contexts:
            return self._contexts[element]
        context = self.resolve_context(element, current_context, depth)
        ink_source = self._find_component(element, "inksource")
        if ink_source is not None:
            source_context = self._parse_ink_source(ink_source)
            channels = source_context.channels or context.channels
            context = replace(source_context, channels=channels, origin_ms=context.origin_ms)
        trace_format = self._find_component(element, "traceformat")
        if trace_format is not None:
            context = replace(context, channels=self._parse_trace_format(trace_format))
        timestamp = self._find_component(element, "timestamp")
        if timestamp is not None:
            context = replace(context, origin_ms=self._parse_timestamp_ms(timestamp))
        self._contexts[element] = context
        return context

    def _find_component(self, element: Element, tag: str) -> Element | None:
        """Return the `tag` element that `element` is, contains or refers to."""
        component = element if element.tag == tag else element.find(tag)
        return self.resolve_reference(element, f"{tag}ref") if component is None else component

    def _parse_ink_source(self, ink_source: Element) -> InkmlContext:
        if ink_source in self._ink_sources:
            return self._ink_sources[ink_source]
        resolutions = {}
        for channel_property in ink_source.iter("channelproperty"):
            channel_name = channel_property.get("channel", "").upper()
            is_resolution = channel_property.get("name", "").lower() == "resolution"
            if is_resolution and channel_name in ("X", "Y", "T"):
                counts_per_unit = parse_numeric_attribute(channel_property, "value")
                unit = channel_property.get("units", "").lower().rpartition("/")[2]
                resolutions[channel_name] = (counts_per_unit, unit)
        trace_format = ink_source.find("traceformat")
        self._ink_sources[ink_source] = InkmlContext(
            channels=() if trace_format is None else self._parse_trace_format(trace_format),
            resolutions=tuple(resolutions.items()),
            device_model=ink_source.get("model") or None,
        )
        return self._ink_sources[ink_source]

    def _parse_trace_format(self, trace_format: Element) -> tuple[InkmlChannel, ...]:
        if trace_format not in self._trace_formats:
            regular_elements = trace_format.findall("channel")
            elements = regular_elements + trace_format.findall("intermittentchannels/channel")
            if len(elements) > MAX_INKML_CHANNELS:
                raise FormatLimitError(f"more than {MAX_INKML_CHANNELS} channels", "export fewer")
            self._trace_formats[trace_format] = tuple(
                self._parse_channel(element, is_intermittent=index >= len(regular_elements))
                for index, element in enumerate(elements)
            )
        return self._trace_formats[trace_format]

    def _parse_channel(self, element: Element, is_intermittent: bool) -> InkmlChannel:
        name = element.get("name", "").upper()
        name = _CHANNEL_ALIASES.get(name, name)
        origin_ms = None
        timestamp_reference = element.get("respectto")
        if name == "T" and timestamp_reference:
            timestamp = self._elements_by_id.get(timestamp_reference.removeprefix("#"))
            origin_ms = 0.0 if timestamp is None else self._parse_timestamp_ms(timestamp)
        default = _BOOLEAN_DEFAULTS.get(element.get("default", "").upper()[:1])
        if default is None:
            default = parse_numeric_attribute(element, "default")
        return InkmlChannel(
            name=name,
            unit=element.get("units", "").lower(),
            sign=-1.0 if element.get("orientation", "").lower() == "-ve" else 1.0,
            default=default,
            is_intermittent=is_intermittent,
            origin_ms=origin_ms,
        )

    def _parse_timestamp_ms(self, timestamp: Element, depth: int = 0) -> float:
        check_nesting_depth(depth)
        offset_ms = parse_numeric_attribute(timestamp, "timeoffset", 0.0)
        if timestamp.get("time"):
            return parse_numeric_attribute(timestamp, "time") + offset_ms
        try:
            date_time = datetime.fromisoformat(timestamp.get("timestring", ""))
        except ValueError:
            base = self.resolve_reference(timestamp, "timestampref")
            base_ms = 0.0 if base is None else self._parse_timestamp_ms(base, depth + 1)
            return offset_ms + base_ms
        return date_time.replace(tzinfo=date_time.tzinfo or UTC).timestamp() * 1000 + offset_ms
