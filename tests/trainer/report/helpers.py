"""Parsers for the HTML of a report, and a signature with known kinematics."""

import html
import re

import numpy as np

from edge.signature import Signature

USER = "ada-lovelace"  # The user of the `deployment` fixture.


def to_plain_text(markup, tag_replacement=""):
    return " ".join(html.unescape(re.sub("<[^>]*>", tag_replacement, markup)).split())


def get_element_markup(page_html, element_id):
    return re.search(rf'<(\w+)[^>]* id="{element_id}">(.*?)</\1>', page_html, re.DOTALL)[2]


def get_element_text(page_html, element_id):
    return to_plain_text(get_element_markup(page_html, element_id))


def parse_table(page_html, table_id):
    """Map the text of each body row's first cell to the texts of its other cells."""
    body = get_element_markup(page_html, table_id).split("</thead>")[-1]
    table = {}
    for row in body.split("<tr")[1:]:
        label, *values = map(to_plain_text, re.split(r"<t[hd]\b[^>]*>", row)[1:])
        table[label] = values
    return table


def parse_number(text):
    return float(text.replace("\N{MINUS SIGN}", "-"))


def create_circle_signature(turn_count=4, duration_s=4.0, radius_mm=10.0):
    """Return anticlockwise circles with constant speed and linearly increasing pressure."""
    t_s = np.arange(0, duration_s, 0.01)
    angle = 2 * np.pi * turn_count * t_s / duration_s
    xy = radius_mm * np.column_stack([np.cos(angle), -np.sin(angle)])
    return Signature(xy, np.zeros(len(t_s), int), 1000 * t_s, 1 + t_s, in_mm=True, source="pad")
