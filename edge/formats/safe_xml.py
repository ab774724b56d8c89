"""An XML parser that enforces size limits and expands no entity."""

import re
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from edge.errors import FormatError
from edge.formats.errors import CORRUPT_FILE_REMEDY, SINGLE_SIGNATURE_REMEDY, FormatLimitError
from edge.formats.limits import MAX_XML_ELEMENTS, check_nesting_depth
from edge.formats.text import sanitise_text

_MAX_ATTRIBUTE_CHARS = 256
_XML_DECLARATION = re.compile(r"\A(\s*+)<\?xml[^>]*>", re.IGNORECASE)


def parse_xml(text: str) -> Element:
    """Return the root element. Tags and attribute names are reduced to lower-case local names.

    Real files misspell their namespaces, so prefixes are removed and never resolved.
    """
    builder = TreeBuilder()
    depth = 0
    element_count = 0

    def start_element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth, element_count
        depth += 1
        element_count += 1
        check_nesting_depth(depth)
        if element_count > MAX_XML_ELEMENTS:
            raise FormatLimitError(
                f"more than {MAX_XML_ELEMENTS:,} XML elements", SINGLE_SIGNATURE_REMEDY
            )
        sanitised_attributes = {
            _get_local_name(name): sanitise_text(value[:_MAX_ATTRIBUTE_CHARS])
            for name, value in attributes.items()
        }
        builder.start(_get_local_name(tag), sanitised_attributes)

    def end_element(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(_get_local_name(tag))

    def reject_doctype(*_: object) -> None:
        raise FormatError(
            "XML with a DOCTYPE is not read, because it can define entities", "delete the DOCTYPE"
        )

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = start_element
    parser.EndElementHandler = end_element
    parser.CharacterDataHandler = builder.data
    parser.StartDoctypeDeclHandler = reject_doctype
    try:
        # `text` is already decoded, and expat rejects a declaration that follows blank lines.
        parser.Parse(_XML_DECLARATION.sub(r"\1", text), True)
    except expat.ExpatError as error:
        raise FormatError(
            f"line {error.lineno}: not valid XML ({expat.ErrorString(error.code)})",
            CORRUPT_FILE_REMEDY,
        ) from None
    return builder.close()


def _get_local_name(name: str) -> str:
    return name.rpartition(":")[2].lower()
