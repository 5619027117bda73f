"""`serve`."""

import os
import signal
import sys
from importlib.util import find_spec
from typing import Annotated

from typer import Option

from gumption.cli.options import Block, Device, Facts, GraphName, Models
from gumption.engine import Gumption
from gumption.errors import SetupError


def serve(
    host: Annotated[
        str, Option(help="The address to listen on. Beyond loopback, set GUMPTION_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    allow_host: Annotated[
        list[str] | None, Option(help="Another name that clients reach this server by.")
    ] = None,
    graph: GraphName = None,
    facts: Facts = None,
    block: Block = None,
    model: Models = None,
    device: Device = "cpu",
) -> None:
    """Serve the HTTP API, and a page that shows the reasoning."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise SetupError('serving needs the serve extra: pip install ".[serve]" in a clone')
    from gumption.server import app
    from gumption.server.guards import Access

    access = Access(host, os.environ.get("GUMPTION_TOKEN", "").strip(), tuple(allow_host or ()))
    engine = Gumption(graph, model or (), device, facts=facts or (), block=block or ())
    # uvicorn raises the signal again once it has finished what it accepted.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    app.serve(engine, access, port)
