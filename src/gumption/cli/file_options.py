"""Options for reading and writing users' files."""

from pathlib import Path
from typing import Annotated

from typer import Option

_PANEL = "Files"

Input = Annotated[
    str | None,
    Option(
        "--input", metavar="FILE", rich_help_panel=_PANEL,
        help="Text, CSV, TSV, JSON, JSON Lines, Parquet or xlsx, or - for standard input.",
    ),
]  # fmt: skip
Column = Annotated[
    str | None, Option(metavar="NAME", help="The column of text.", rich_help_panel=_PANEL)
]
Sheet = Annotated[
    str | None, Option(metavar="NAME", help="The workbook's sheet.", rich_help_panel=_PANEL)
]
LabelColumn = Annotated[
    str | None,
    Option(metavar="NAME", help="The column of labels, if not 'sensible'.", rich_help_panel=_PANEL),
]
SensibleValue = Annotated[
    str | None,
    Option(metavar="VALUE", help="The label that means sensible.", rich_help_panel=_PANEL),
]
Output = Annotated[
    Path | None,
    Option(metavar="FILE", help="Write the rows, with results added.", rich_help_panel=_PANEL),
]
Resume = Annotated[
    bool, Option("--resume", help="Finish an --output that was stopped.", rich_help_panel=_PANEL)
]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace an --output that exists.", rich_help_panel=_PANEL)
]
Ray = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Run on Ray: HOST:PORT, or auto.", rich_help_panel=_PANEL),
]
