"""Stream an XML file safely.

NetworkX is not used for GraphML and GEXF, since it refuses GEXF 1.3 and does not keep a cell's text.
"""

import io
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from graphfill.errors import InputError
from graphfill.io.files import MOST_DOCUMENT_BYTES, read_bytes, refusing


def elements(path: Path, root: str) -> Iterator[Element]:
    """Each element once it is complete, with no namespace in its tag."""
    source = io.BytesIO(read_bytes(path, MOST_DOCUMENT_BYTES).lstrip(b" \t\r\n"))
    with refusing(path, f"{root} XML", SyntaxError, LookupError, ValueError):
        try:
            for _, element in iterparse(source):
                element.tag = element.tag.rpartition("}")[2]
                yield element
        except DefusedXmlException:
            raise InputError(f"{path} declares XML entities, which are unsafe and are not read.") from None
    if element.tag != root:
        raise InputError(f"{path} is XML, but its root is <{element.tag}>, not <{root}>.")
