import pytest

from edge.errors import FormatError
from tests.helpers.formats import parse_content

XY_CHANNELS = '<channel name="X"/><channel name="Y"/>'
XYT_FORMAT = f'<traceFormat>{XY_CHANNELS}<channel name="T" units="ms"/></traceFormat>'
INK_SOURCE = """<inkSource xml:id="s" model="Slate"><traceFormat xml:id="f">
<channel name="Y" units="cm" orientation="-ve"/><channel name="X" units="cm"/><channel name="OA"/>
<channel name="T" units="s"/><channel name="F"/></traceFormat><channelProperties>
<channelProperty channel="X" name="resolution" value="100" units="1/in"/>
<channelProperty channel="F" name="resolution" value="0" units="1/dev"/>
</channelProperties></inkSource>"""
TRACE = "1 100 9 0.5 3,\n2 200 9 0.51 0,3 300 9 0.52 4"
CLEAN_INKML = f"""<?xml version="1.0" encoding="UTF-8"?>
<ink xmlns="http://www.w3.org/2003/InkML">
<definitions><context xml:id="c">{INK_SOURCE}</context></definitions>
<trace contextRef="#c">{TRACE}</trace></ink>"""


def parse_ink_content(elements):
    return parse_content(f"<ink>{elements}</ink>")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN_INKML,
        CLEAN_INKML.upper(),
        CLEAN_INKML.lower(),
        CLEAN_INKML.encode("utf-8-sig"),
        CLEAN_INKML.encode("utf-16"),
        "\n \n" + CLEAN_INKML.replace("\n", "\r\r"),
        f"<i:ink><i:context>{INK_SOURCE}</i:context><i:trace>{TRACE},</i:trace><trace/></i:ink>",
        f"""<ink><definitions>{INK_SOURCE}<context id="a" inkSourceRef="#s" traceFormatRef="#f"/>
        <context id="b" contextRef="#a"/><trace>7 7</trace></definitions>
        <traceGroup contextRef="#b"><annotationXML><trace>8 8</trace></annotationXML>
        <traceGroup><trace id="t">{TRACE}</trace><trace type="penUp">{TRACE}</trace></traceGroup>
        </traceGroup><traceView traceDataRef="#t"/></ink>""",
        f"""<ink><definitions><context id="c">{INK_SOURCE}</context>
        <trace id="t" contextRef="#c">0 0 0 0 0,{TRACE}</trace></definitions>
        <traceView traceDataRef="#t" from="2"/></ink>""",
    ],
    ids=range(9),
)
def test_inkml_variant_gives_same_signature(text):
    signature = parse_content(text)

    assert signature.xy.ravel() == pytest.approx([25.4, -10, 50.8, -20, 76.2, -30])
    assert (signature.t_ms.tolist(), signature.pressure.tolist()) == ([500, 510, 520], [3, 0, 4])
    assert (signature.stroke_count, signature.in_mm, signature.source.lower()) == (1, True, "slate")


@pytest.mark.parametrize(
    ("text", "points"),
    [
        ("""20 9,'4'-1,"2"0,0 1,!5!6""", [[20, 9], [24, 8], [30, 7], [36, 7], [5, 6]]),
        ("3-5,#1F -#a,1e1+.5", [[3, -5], [31, -10], [10, 0.5]]),
        ("""1 1,* '2,* *,'1 "1,* *""", [[1, 1], [1, 3], [1, 5], [2, 8], [3, 12]]),
        ("1 1,? 2,3 3", [[1, 1], [3, 3]]),
        ("1 2 70,3 4 80", [[1, 2], [3, 4]]),
    ],
)
def test_trace_grammar_decodes_to_expected_points(text, points):
    signature = parse_ink_content(f"<trace>{text}</trace>")
    assert (signature.xy.tolist(), signature.pressure, signature.t_ms) == (points, None, None)


def test_intermittent_channels_keep_previous_value():
    signature = parse_ink_content(
        f"""<traceFormat>{XY_CHANNELS}<intermittentChannels><channel name="S" type="boolean"/>
        <channel name="F"/></intermittentChannels></traceFormat>
        <trace>0 0 T 5,1 0,2 0 F,3 0,4 0 T 6</trace>"""
    )
    assert (signature.stroke.tolist(), signature.pressure.tolist()) == ([0, 0, 1], [5, 5, 6])


def test_continued_traces_form_one_stroke():
    signature = parse_ink_content(
        """<trace id="a" continuation="begin">0 0</trace><trace>9 9</trace>
        <trace continuation="end" priorRef="#a">1 0</trace>"""
    )
    assert (signature.xy[:, 0].tolist(), signature.stroke.tolist()) == ([0, 1, 9], [0, 0, 1])


@pytest.mark.parametrize(
    ("traces", "last_t_ms"),
    [
        ('<trace timeOffset="7">0 0 0,1 0 10</trace><trace timeOffset="90">2 0 90</trace>', 90),
        ('<trace timeOffset="0">0 0 0,1 0 10</trace><trace timeOffset="90">2 0 0</trace>', 90),
        ('<trace timeOffset="90">2 0 0</trace><trace timeOffset="0">0 0 0,1 0 10</trace>', 90),
        ("<trace>0 0 0,1 0 10</trace><trace>2 0 0</trace>", 20),
    ],
)
def test_restarting_or_continuing_times_get_common_origin(traces, last_t_ms):
    signature = parse_ink_content(XYT_FORMAT + traces)
    assert (signature.xy[:, 0].tolist(), signature.t_ms.tolist()) == ([0, 1, 2], [0, 10, last_t_ms])


def test_time_channel_missing_from_one_trace_gives_no_timing():
    assert (
        parse_ink_content(f"<trace>0 0</trace>{XYT_FORMAT}<trace>0 0 0,1 1 10</trace>").t_ms is None
    )


def test_time_offset_without_time_channel_gives_no_timing():
    assert parse_ink_content('<trace timeOffset="5" duration="10">0 0,1 1</trace>').t_ms is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('<!DOCTYPE ink [<!ENTITY a "1 2">]><ink><trace>&a;</trace></ink>', "DOCTYPE"),
        ("<ink><trace>&a;</trace></ink>", "undefined entity"),
        (CLEAN_INKML[:-20], "line 10: not valid XML"),
        ("<ink>" + "<traceGroup>" * 40, "deeper than the limit of 32"),
        ("<ink>" + "<a/>" * 100_001, "more than 100,000 XML elements"),
        ("<ink><trace>" + "1 2," * 50_001 + "</trace></ink>", "more than 50,000 points"),
        ('<ink><context id="a" contextRef="#a"/></ink>', "deeper than"),
        ('<ink><trace contextRef="#gone">1 2</trace></ink>', "'gone', which the file does not"),
        ("<ink><trace>1,5 2,5</trace></ink>", "decimal point"),
        ("<ink><trace>1 2 3 4 5 6</trace></ink>", "6 values for 2 channels"),
        ("<ink><trace>1 x</trace></ink>", "'x', which is not a number"),
        ("<ink><trace>1 1e999</trace></ink>", "too large"),
        ("<html/>", "root is <html>"),
    ],
    ids=range(13),
)
def test_invalid_inkml_is_rejected_with_cause(text, cause):
    with pytest.raises(FormatError, match=cause):
        parse_content(text)
