"""Reading and writing tables, as people and their programs save them."""

from gumption.tables.cells import TITLE_ROWS, column_key, read_cells
from gumption.tables.reading import read_table
from gumption.tables.rows import Row, Table, as_text
from gumption.tables.text import Source, open_bytes, read_lines
from gumption.tables.writing import output_format, survey, write_table

__all__ = [
    "TITLE_ROWS", "Row", "Source", "Table", "as_text", "column_key", "open_bytes", "output_format",
    "read_cells", "read_lines", "read_table", "survey", "write_table",
]  # fmt: skip
