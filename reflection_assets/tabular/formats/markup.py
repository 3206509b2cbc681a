"""Reads the tables of a web page, and the records of an XML file. Nothing outside the file is loaded."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from reflection_assets.errors import InputError
from reflection_assets.tabular.formats.json_records import tabulate
from reflection_assets.tabular.headers import Vocabulary
from reflection_assets.tabular.sections import best_table
from reflection_assets.tabular.sheet import Line, Sheet
from reflection_assets.tabular.text import decode

_WIDEST_CELL = 50  # columns
_FEWEST_KNOWN_NAMES = 3


def read_html(data: bytes, label: str, vocabulary: Vocabulary) -> Sheet:
    """Read the rows of all tables on the page as one grid. A row's number is its place among them."""
    from lxml import etree

    page = etree.fromstring(decode(data).encode(), etree.HTMLParser(encoding="utf-8", no_network=True))
    rows = [] if page is None else page.iter("tr")
    lines = [Line(number, list(_cells(row))) for number, row in enumerate(rows, 1)]
    if not lines:
        raise InputError(f"{label} is a web page with no table. Save the table as CSV.")
    return best_table(lines, label, vocabulary)


def _cells(row: Any) -> Iterator[str]:
    """Yield the text of a row's visible cells, and an empty one for each further column that a cell spans."""
    for cell in row.iterchildren("td", "th"):
        if "hidden" not in cell.get("class", "").split():
            span = cell.get("colspan", "1")
            yield "".join(cell.itertext()).strip()
            yield from [""] * (min(int(span), _WIDEST_CELL) - 1 if span.isdecimal() else 0)


def read_xml(data: bytes, label: str, vocabulary: Vocabulary) -> Sheet:
    """Read each element whose attributes are known columns as a row. `Element` holds its name."""
    from lxml import etree

    parser = etree.XMLParser(resolve_entities=False, load_dtd=False, no_network=True)
    try:
        document = etree.fromstring(data.lstrip(), parser).getroottree()
    except etree.XMLSyntaxError as error:
        raise InputError(f"{label} is damaged or incomplete XML ({error.msg}).") from None
    if document.docinfo.doctype:
        raise InputError(f"{label} is XML with a DOCTYPE, which could name other files. Take that line out.")
    rank = cache(vocabulary.rank)  # most elements have the same attributes
    records = [
        (element.sourceline, {"Element": element.tag, **element.attrib})
        for element in document.iter(etree.Element)
        if rank(tuple(element.keys())).known_names >= _FEWEST_KNOWN_NAMES
    ]
    if not records:
        raise InputError(f"{label} is XML with no rows of trades or picks. Save the table as CSV.")
    return tabulate(iter(records), label, broken=[])
