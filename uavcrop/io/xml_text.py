"""XML that holds users' text."""

import re
from xml.etree import ElementTree

XML_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
FORBIDDEN_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
"""XML 1.0 has no way to write these, not even as references."""


def xml_text(element: ElementTree.Element) -> str:
    """The `element` as indented XML, with a space for each character that XML forbids."""
    ElementTree.indent(element)
    text = ElementTree.tostring(element, encoding="unicode", short_empty_elements=False)
    return FORBIDDEN_IN_XML.sub(" ", text) + "\n"


def xml_bytes(root: ElementTree.Element) -> bytes:
    """A whole XML file in UTF-8, with the element `root`."""
    return (XML_DECLARATION + xml_text(root)).encode()
