"""The formats that a home knows, and which of them a file has."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import yaml
from pydantic import ValidationError

from reflection_assets.config.yaml_tree import parse_yaml
from reflection_assets.decisions.imports.formats.declaration import Format, has_headers, matching
from reflection_assets.decisions.imports.formats.shapes import RESHAPERS
from reflection_assets.domain import limits
from reflection_assets.errors import InputError
from reflection_assets.tabular.sections import distinct_headers, join_sections
from reflection_assets.tabular.sheet import Sheet
from reflection_assets.tabular.text import check_size, decode, past_limit

NO_FORMAT = "guess"  # as `imports.format`
Catalog = Mapping[str, Format]  # by the name of each one's file


class Recognised(NamedTuple):
    """A file whose format is known, with the format's key in the catalog."""

    key: str
    format: Format
    sheet: Sheet  # with distinct headers, and with its sections joined


@cache
def shipped_formats() -> Catalog:
    """Return the formats that come with the project."""
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    paths = sorted((Path(__file__).parent / "brokers").glob("*.yaml"))
    return {path.stem: Format(**yaml.load(path.read_bytes(), loader)) for path in paths}


def catalog_with(own_files: Sequence[Path]) -> Catalog:
    """Return the shipped formats and the home's own. One of its own replaces a shipped one of that name."""
    own = {path.stem.lower(): _read_own(path) for path in own_files}
    return own | {key: shipped for key, shipped in shipped_formats().items() if key not in own}


def _read_own(path: Path) -> Format:
    """Read one of the home's own formats, and raise InputError with the first of its faults."""
    check_size(path)
    if path.stat().st_size > limits.MAX_CONFIG_BYTES:
        raise InputError(f"{path} is {past_limit(limits.MAX_CONFIG_BYTES)} for a format.")
    root = parse_yaml(decode(path.read_bytes()), str(path))
    try:
        declared = Format.model_validate(root and yaml.SafeLoader("").construct_document(root))
    except yaml.YAMLError:
        raise InputError(f"{path} holds a value that is not plain YAML.") from None
    except ValidationError as error:
        fault = error.errors()[0]
        cause = fault["msg"].removeprefix("Value error, ")
        raise InputError(": ".join([str(path), *map(str, fault["loc"]), cause]) + ".") from None
    if declared.reshape not in (None, *RESHAPERS):
        raise InputError(f"{path}: reshape is not one of {', '.join(RESHAPERS)}.")
    return declared


def recognise(sheet: Sheet, catalog: Catalog, forced: str | None) -> Recognised | None:
    """Return the format whose headers the file has. Of several, the one that asks for the most wins."""
    if forced == NO_FORMAT:
        return None
    if forced and forced not in catalog:
        known = ", ".join(catalog)
        raise InputError(f"imports.format is {forced!r}, and must be {NO_FORMAT} or one of {known}.")
    candidates = {forced: catalog[forced]} if forced else catalog
    headers = distinct_headers(sheet.headers)
    section_headers = _possible_headers(sheet)
    for key, declared in sorted(candidates.items(), key=lambda entry: -len(entry[1].recognised_by)):
        if declared.has_sections and any(map(declared.is_header, section_headers)):
            return Recognised(key, declared, _sections_of(sheet, declared))
        if declared.is_header(headers):
            return Recognised(key, declared, replace(sheet, headers=headers))
    if not forced:
        return None
    declared = catalog[forced]
    if any(matching(header, headers) for header in declared.columns.values()):
        return Recognised(forced, declared, replace(sheet, headers=headers))
    raise InputError(f"{sheet.label} has none of the headers of {declared.name}. Check imports.format.")


def _may_be_header(cells: list[str]) -> bool:
    """Return whether a row has at least three cells, of which none begins with a digit."""
    return len(cells) > 2 and not any(cell[:1].isdigit() for cell in cells)


def _possible_headers(sheet: Sheet) -> list[list[str]]:
    """Return each different row of the whole file that may be the header of a section."""
    distinct = dict.fromkeys(tuple(line.cells) for line in sheet.lines() if _may_be_header(line.cells))
    return [distinct_headers(cells) for cells in distinct]


def _sections_of(sheet: Sheet, declared: Format) -> Sheet:
    """Return the sections of a statement that the format takes, joined into one table."""

    def is_header(cells: list[str]) -> bool:
        if not _may_be_header(cells):
            return False
        headers = distinct_headers(cells)
        return declared.is_header(headers) or has_headers(declared.other_sections, headers)

    return join_sections(sheet, is_header) or sheet
