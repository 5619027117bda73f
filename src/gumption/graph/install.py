"""Installing ConceptNet."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from gumption.errors import GumptionError
from gumption.graph.catalog import conceptnet_folder, open_graph
from gumption.graph.compile import compile_facts

DUMP = "conceptnet/conceptnet-assertions-5.7.0.csv.gz"
CREDIT = (
    "ConceptNet 5 is by the Commonsense Computing Initiative and its many contributors "
    "(https://conceptnet.io), under CC BY-SA 4.0. Credit it if you share its facts."
)


def installed_checksum() -> str | None:
    """The checksum of the dump that was installed, unless there is none or it is damaged."""
    with suppress(GumptionError):
        return open_graph("conceptnet").checksum
    return None


def install_dump(dump: Path, on_rows: Callable[[int], object]) -> str:
    """Compile `dump` and return its checksum. The old graph stays until the new one is whole."""
    stored = compile_facts(dump, on_rows)
    stored.details["credit"] = CREDIT
    stored.save(conceptnet_folder(), replace=True)
    return str(stored.details["source_checksum"])
