"""Sizes past which input is refused, each well above real use."""

from datetime import date

MIB = 1024 * 1024

MAX_ENTRY_CHARS = 1_000_000
MAX_FILE_BYTES = 2048 * MIB
MAX_INPUT_ROWS = 10_000_000  # of a query or a function that is followed
MAX_JSON_BYTES = 256 * MIB  # a JSON document is parsed whole
MAX_MARKUP_BYTES = 128 * MIB  # so is a web page or an XML file
MAX_STATEMENT_BYTES = 128 * MIB  # of a text file that is searched for sections
MAX_WORKBOOK_UNPACKED_BYTES = 1024 * MIB
MAX_CONFIG_BYTES = 1 * MIB
MAX_YAML_DEPTH = 20
MAX_HOLDING_DAYS = 2520
EARLIEST_DATE = date(1970, 1, 1)
LATEST_DATE = date(2099, 12, 31)
