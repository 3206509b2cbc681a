"""Reads the tables of a web page, and the records of an XML file. Nothing outside the file is loaded."""

from collections.abc import Iterator
from typing import Any

from reflection_assets.domain import limits
from reflection_assets.errors import InputError
from reflection_assets.tabular.formats.json_records import tabulate
from reflection_assets.tabular.headers import Vocabulary
from reflection_assets.tabular.sections import best_table
from reflection_assets.tabular.sheet import Line, Sheet
from reflection_assets.tabular.text import decode, past_limit

_WIDEST_CELL = 50  # columns
_FEWEST_KNOWN_NAMES = 3


def check_markup_size(size: int, label: str) -> None:
    if size > limits.MAX_MARKUP_BYTES:
        raise InputError(f"{label} is {past_limit(limits.MAX_MARKUP_BYTES)}. Export a shorter period.")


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
    is_record: dict[tuple[str, ...], bool] = {}
    records = []
    for element in document.iter(etree.Element):
        names = tuple(element.keys())
        if names not in is_record:
            is_record[names] = vocabulary.rank(names).known_names >= _FEWEST_KNOWN_NAMES
        if is_record[names]:
            records.append((element.sourceline, {"Element": element.tag, **element.attrib}))
    if not records:
        raise InputError(f"{label} is XML with no rows of trades or picks. Save the table as CSV.")
    return tabulate(iter(records), label, broken=[])
