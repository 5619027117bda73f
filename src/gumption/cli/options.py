"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Json = Annotated[bool, Option("--json", help="Print one JSON object a line.")]
Device = Annotated[str, Option(help="cpu, cuda or mps.")]
GraphName = Annotated[
    str | None,
    Option("--graph", help="'starter', 'conceptnet', a file of facts, or a compiled folder."),
]
Facts = Annotated[list[Path] | None, Option(help="A file of facts to add to the graph.")]
Block = Annotated[list[Path] | None, Option(help="A file of facts to take from the graph.")]
Models = Annotated[
    list[Path] | None,
    Option("--model", help="A trained model's folder. It replaces the shipped one of its kind."),
]
Threshold = Annotated[
    float | None, Option(help="Call text nonsense below this plausibility, not the model's own.")
]
