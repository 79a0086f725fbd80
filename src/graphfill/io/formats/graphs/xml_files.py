"""Stream an XML file safely.

NetworkX is not used for GraphML and GEXF, since it refuses GEXF 1.3 and does not keep a cell's text.
"""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from graphfill.errors import InputError
from graphfill.io.files import MOST_DOCUMENT_BYTES, read_bytes, refusing
from graphfill.io.formats.records import Record, with_own


@dataclass
class ElementList:
    """The nodes or the edges of a file as they are read, and the attributes that it declares for them.

    Attributes
    ----------
    own_keys : what identifies an element, as against its values
    titles : an attribute's code to its title
    types, defaults : a title to the file's word for its type, and to its default
    """

    own_keys: tuple[str, ...]
    titles: dict[str, str] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)
    defaults: Record = field(default_factory=dict)
    records: list[Record] = field(default_factory=list)

    def declare(self, code: str, title: str, type_word: str, default: Any) -> None:
        self.titles[code] = title
        self.defaults[title] = default
        if title not in self.own_keys:
            self.types[title] = type_word

    def add(self, element: Element, values: Record) -> None:
        """Keep an element's own keys and its `values`, and free its memory."""
        self.records.append(with_own({key: element.get(key) for key in self.own_keys}, values))
        element.clear()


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
