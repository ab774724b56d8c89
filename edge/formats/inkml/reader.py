"""Reader for InkML: collects the traces of a document and merges them into one signature."""

import math
from collections.abc import Iterator
from copy import replace
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from edge.errors import FormatError
from edge.formats.errors import CORRUPT_FILE_REMEDY
from edge.formats.inkml.context import (
    InkmlChannel,
    InkmlContext,
    InkmlDefinitions,
    parse_numeric_attribute,
)
from edge.formats.inkml.trace import (
    MISSING_TOKEN,
    TraceToken,
    decode_channel,
    normalise_decimal_commas,
    split_points,
)
from edge.formats.limits import check_nesting_depth, check_point_count
from edge.formats.result import ParseResult
from edge.formats.timing import compute_median_step, infer_stroke_order, infer_time_unit
from edge.formats.units import MS_PER_UNIT
from edge.signature import (
    Float64Array,
    Int64Array,
    Signature,
    compute_stroke_indices,
    segment_pen_down_strokes,
)

_COLUMN_CHANNELS = ("X", "Y", "T", "F", "S")
_TIME_COLUMN = _COLUMN_CHANNELS.index("T")
_FORCE_COLUMN = _COLUMN_CHANNELS.index("F")
_SWITCH_COLUMN = _COLUMN_CHANNELS.index("S")
_MAX_UNDECLARED_VALUE_COUNT = 4  # a point with more values indicates missing commas


@dataclass(frozen=True, slots=True)
class _DecodedTrace:
    element: Element
    context: InkmlContext
    channels: dict[str, InkmlChannel]
    rows: Float64Array  # shape (n, 5), in the order of _COLUMN_CHANNELS; NaN where unknown

    def get_unit_scale(self, channel_name: str) -> float:
        """Return millimetres per count (milliseconds for T), or NaN if the unit is unknown."""
        if channel_name not in self.channels:
            return math.nan
        return self.context.get_unit_scale(self.channels[channel_name]) or math.nan

    def get_start_ms(self) -> float:
        """Return NaN if the trace has no timeOffset."""
        return self.context.origin_ms + parse_numeric_attribute(self.element, "timeoffset")


def parse_inkml(root: Element) -> ParseResult:
    collector = _TraceCollector(root)
    traces = [trace for trace in collector.iterate_traces() if len(trace.rows)]
    notes = list(collector.notes)
    if not traces:
        return ParseResult("inkml", Signature(np.empty((0, 2)), np.empty(0, np.int64), None, None))
    trace_groups = _group_continued_traces(traces)
    traces = [trace for group in trace_groups for trace in group]
    rows = np.concatenate([trace.rows for trace in traces])
    trace_indices = np.repeat(np.arange(len(traces)), [len(trace.rows) for trace in traces])
    group_by_trace = np.repeat(np.arange(len(trace_groups)), list(map(len, trace_groups)))

    has_position = ~np.isnan(rows[:, :2]).any(axis=1)
    if not has_position.all():
        notes.append("left out: points of unknown position")
    rows = rows[has_position]
    trace_indices = trace_indices[has_position]
    is_down = rows[:, _SWITCH_COLUMN] != 0
    is_group_start = np.diff(group_by_trace[trace_indices], prepend=-1) != 0
    stroke = segment_pen_down_strokes(is_down, is_group_start)
    rows = rows[is_down]
    trace_indices = trace_indices[is_down]

    raw_signature = Signature(
        xy=rows[:, :2],
        stroke=stroke,
        t_ms=_drop_incomplete_channel(rows[:, _TIME_COLUMN], "time", notes),
        pressure=_drop_incomplete_channel(rows[:, _FORCE_COLUMN], "pressure", notes),
    )
    signature = _convert_units(raw_signature, trace_indices, traces, notes)
    order = None if signature.t_ms is None else infer_stroke_order(stroke, signature.t_ms)
    if order is not None:
        notes.append("the traces are put in the order of their times")
        signature = _reorder_points(signature, order)
        raw_signature = _reorder_points(raw_signature, order)
    return ParseResult("inkml", signature, tuple(notes), raw_signature)


def _drop_incomplete_channel(
    values: Float64Array, description: str, notes: list[str]
) -> Float64Array | None:
    """Return `values`, or None if there are none or any is unknown."""
    is_unknown = np.isnan(values)
    if is_unknown.any() and not is_unknown.all():
        notes.append(f"left out: {description}, which some points lack")
    return None if is_unknown.any() or not len(values) else values


def _convert_units(
    raw_signature: Signature,
    trace_indices: Int64Array,
    traces: list[_DecodedTrace],
    notes: list[str],
) -> Signature:
    """Apply each trace's units and orientation. `trace_indices` maps points to `traces`."""
    mm_per_count = np.array([[trace.get_unit_scale(name) for name in "XY"] for trace in traces])
    signs = np.array([[trace.channels[name].sign for name in "XY"] for trace in traces])
    in_mm = not np.isnan(mm_per_count).any()
    factors = signs * mm_per_count if in_mm else signs
    t_ms = None
    if raw_signature.t_ms is not None:
        t_ms = _compute_times_ms(raw_signature.t_ms, trace_indices, traces, notes)
    device_models = {trace.context.device_model for trace in traces}
    return replace(
        raw_signature,
        xy=raw_signature.xy * factors[trace_indices],
        t_ms=t_ms,
        in_mm=in_mm,
        source=device_models.pop() if len(device_models) == 1 else None,
    )


def _reorder_points(signature: Signature, order: Int64Array) -> Signature:
    return replace(
        signature,
        xy=signature.xy[order],
        stroke=compute_stroke_indices(np.diff(signature.stroke[order], prepend=-1) != 0),
        t_ms=None if signature.t_ms is None else signature.t_ms[order],
        pressure=None if signature.pressure is None else signature.pressure[order],
    )


class _TraceCollector:
    """Finds and decodes the pen-down traces of a document, in document order."""

    def __init__(self, root: Element) -> None:
        self.notes: dict[str, None] = {}  # an ordered set
        self._root = root
        self._definitions = InkmlDefinitions(root)
        self._defined_elements = {
            element for definitions in root.iter("definitions") for element in definitions.iter()
        }
        self._visited_views: set[tuple[Element, str | None, str | None]] = set()
        self._decoded_traces: dict[Element, _DecodedTrace] = {}
        self._point_count = 0

    def iterate_traces(self) -> Iterator[_DecodedTrace]:
        return self._visit_elements(list(self._root), InkmlContext(), 0)

    def _visit_elements(
        self, elements: list[Element], context: InkmlContext, depth: int
    ) -> Iterator[_DecodedTrace]:
        check_nesting_depth(depth)
        for element in elements:
            if element.tag in ("context", "inksource", "traceformat"):
                context = self._definitions.apply_context(element, context)
            elif element.tag in ("trace", "tracegroup", "traceview"):
                element_context = self._definitions.resolve_context(element, context)
                if element.tag != "trace":
                    yield from self._visit_view(element, element_context, depth)
                    yield from self._visit_elements(list(element), element_context, depth + 1)
                elif element.get("type", "").lower() != "penup":
                    yield self._load_trace(element, element_context)

    def _visit_view(
        self, view: Element, context: InkmlContext, depth: int
    ) -> Iterator[_DecodedTrace]:
        """Yield the traces in <definitions> that `view` refers to.

        A trace outside <definitions> is collected at its own position in the document.
        """
        if view in self._defined_elements:
            self._count_points(1)  # bounds the exponential expansion of nested views
        target = self._definitions.resolve_reference(view, "tracedataref")
        if target is None or target not in self._defined_elements:
            return
        view_key = (target, view.get("from"), view.get("to"))
        if view_key in self._visited_views:
            return
        self._visited_views.add(view_key)
        if (view.get("from") or view.get("to")) and target.tag != "trace":
            raise FormatError("a <traceView> selects part of a group", "export plain traces")
        for trace in self._visit_elements([target], context, depth + 1):
            first_number = parse_numeric_attribute(view, "from", 1)
            last_number = parse_numeric_attribute(view, "to", math.inf)
            point_numbers = np.arange(1, len(trace.rows) + 1)
            is_selected = (point_numbers >= first_number) & (point_numbers <= last_number)
            yield replace(trace, rows=trace.rows[is_selected])

    def _count_points(self, point_count: int) -> None:
        self._point_count += point_count
        check_point_count(self._point_count)

    def _load_trace(self, element: Element, context: InkmlContext) -> _DecodedTrace:
        if element in self._decoded_traces:  # several views select parts of it
            self._count_points(len(self._decoded_traces[element].rows))
        else:
            text = normalise_decimal_commas((element.text or "").strip(), context.channels)
            self._count_points(text.removesuffix(",").count(",") + 1)
            self._decoded_traces[element] = self._decode_trace(element, context, split_points(text))
        return self._decoded_traces[element]

    def _decode_trace(
        self, element: Element, context: InkmlContext, points: list[list[TraceToken]]
    ) -> _DecodedTrace:
        channels = self._select_channels(context.channels, set(map(len, points)))
        channels_by_name = {channel.name: channel for channel in channels}
        if "X" not in channels_by_name or "Y" not in channels_by_name:
            raise FormatError("a trace has no X or no Y channel", "export it with both")
        if ignored_names := [name for name in channels_by_name if name not in _COLUMN_CHANNELS]:
            self.notes[f"left out: the channels {', '.join(ignored_names)}"] = None
        rows = np.full((len(points), len(_COLUMN_CHANNELS)), np.nan)
        for index, channel in enumerate(channels):
            if channel.name in _COLUMN_CHANNELS:
                column = _COLUMN_CHANNELS.index(channel.name)
                tokens = (point[index] if index < len(point) else MISSING_TOKEN for point in points)
                rows[:, column] = decode_channel(tokens, channel.default)
        switch = channels_by_name.get("S")
        if element.get("type", "").lower() == "indeterminate":
            if switch is None and rows[:, _FORCE_COLUMN].any():
                rows[:, _SWITCH_COLUMN] = rows[:, _FORCE_COLUMN]
        elif switch and switch.is_intermittent and not rows[:, _SWITCH_COLUMN].any():
            rows[:, _SWITCH_COLUMN] = 1  # a pen-down trace that never reports the switch
        return _DecodedTrace(element, context, channels_by_name, rows)

    def _select_channels(
        self, channels: tuple[InkmlChannel, ...], value_counts: set[int]
    ) -> tuple[InkmlChannel, ...]:
        """Return the usable `channels` of a trace whose points have `value_counts` values."""
        regular_count = sum(not channel.is_intermittent for channel in channels)
        invalid_counts = [
            count for count in value_counts if not regular_count <= count <= len(channels)
        ]
        if not invalid_counts:
            return channels
        value_count = invalid_counts[0]
        starts_with_xy = [channel.name for channel in channels[:2]] == ["X", "Y"]
        max_value_count = max(regular_count, _MAX_UNDECLARED_VALUE_COUNT)
        if len(value_counts) == 1 and 2 <= value_count <= max_value_count and starts_with_xy:
            self.notes["left out: all but X and Y, as the values do not fit the channels"] = None
            return channels[:2]
        raise FormatError(
            f"a point has {value_count} values for {regular_count} channels",
            f"numbers need a decimal point, not a comma. Otherwise {CORRUPT_FILE_REMEDY}",
        )


def _group_continued_traces(traces: list[_DecodedTrace]) -> list[list[_DecodedTrace]]:
    """Return the traces of each stroke. Strokes with a timeOffset and T are sorted by time."""
    groups: list[list[_DecodedTrace]] = []
    groups_by_trace_id: dict[str | None, list[_DecodedTrace]] = {}
    for trace in traces:
        if groups and trace.element.get("continuation", "").lower() in ("middle", "end"):
            prior_id = trace.element.get("priorref", "").removeprefix("#")
            group = groups_by_trace_id.get(prior_id, groups[-1])
            group.append(trace)
        else:
            group = [trace]
            groups.append(group)
        groups_by_trace_id[trace.element.get("id") or None] = group
    if all("T" in trace.channels and trace.element.get("timeoffset") for trace in traces):
        groups.sort(key=lambda group: group[0].get_start_ms())
    return groups


def _compute_times_ms(
    ticks: Float64Array, trace_indices: Int64Array, traces: list[_DecodedTrace], notes: list[str]
) -> Float64Array:
    """Convert the T values `ticks` to milliseconds with one origin for all traces."""
    ms_per_tick = np.array([trace.get_unit_scale("T") for trace in traces])
    if np.isnan(ms_per_tick).any():
        unit = infer_time_unit(ticks, trace_indices)
        notes.append(f"the time has no unit, and is taken to be in {unit}")
        ms_per_tick[np.isnan(ms_per_tick)] = MS_PER_UNIT[unit]
    t_ms = ticks * ms_per_tick[trace_indices]
    origins_ms = [trace.channels["T"].origin_ms if "T" in trace.channels else 0 for trace in traces]
    if None not in origins_ms:
        return t_ms + np.array(origins_ms)[trace_indices]

    # Without a reference timestamp, T should restart in each trace, but many writers continue it.
    used_trace_indices, first_point_indices, inverse_indices = np.unique(
        trace_indices, return_index=True, return_inverse=True
    )
    starts_ms = t_ms[first_point_indices]
    ends_ms = t_ms[np.r_[first_point_indices[1:], len(t_ms)] - 1]
    has_duration = ends_ms > starts_ms
    if len(starts_ms) < 2 or not has_duration.any():
        return t_ms
    if starts_ms.max() >= ends_ms[has_duration].min():  # T continues across traces
        return t_ms
    offsets_ms = np.array([traces[index].get_start_ms() for index in used_trace_indices])
    if np.isnan(offsets_ms).any():
        notes.append("the time restarts with each stroke, so the pauses between them are missing")
        step_ms = compute_median_step(t_ms, trace_indices) or 0.0
        offsets_ms = np.r_[0, np.cumsum(ends_ms[:-1] + step_ms - starts_ms[1:])]
    return t_ms + offsets_ms[inverse_indices]
