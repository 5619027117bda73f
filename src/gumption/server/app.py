"""The application, and running it."""

import logging
import socket
from importlib.metadata import version

import uvicorn
from fastapi import Depends, FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from gumption.engine import Gumption
from gumption.errors import InputError, SetupError
from gumption.server import api, files, graph, page
from gumption.server.batching import Batcher
from gumption.server.guards import Access, Guard
from gumption.server.refusals import refuse
from gumption.server.schema import Health, refusals
from gumption.server.service import Chores

_log = logging.getLogger(__name__)


def create_app(batcher: Batcher, access: Access) -> FastAPI:
    app = FastAPI(
        title="Gumption",
        summary="Check whether a statement makes sense, explain why not, and answer questions.",
        version=version("gumption"),
        docs_url=None,  # both viewers load scripts from other hosts
        redoc_url=None,
        redirect_slashes=False,
        separate_input_output_schemas=False,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=dict.fromkeys(
            (HTTPException, RequestValidationError, InputError), refuse
        ),
    )
    app.state.batcher, app.state.chores, app.state.held = batcher, Chores(), files.Held()
    app.add_middleware(Guard, access=access)
    # The guard demands the token. This only says so in the description.
    token = [Depends(HTTPBearer(auto_error=False))] if access.token else []
    refused = refusals(422, 503, *([401] if token else []))
    for router in (api.router, graph.router):
        app.include_router(router, dependencies=token, responses=refused)
    app.include_router(page.router)
    app.include_router(files.router)

    @app.get("/healthz", responses=refusals())
    async def health() -> Health:
        """Answers once the models are loaded, and however busy they are."""
        return Health(status="ok")

    return app


def create_server(app: FastAPI) -> uvicorn.Server:
    """It keeps no access log. Told to stop, it first finishes every request that it accepted."""
    config = uvicorn.Config(
        app, log_config=None, log_level="warning", access_log=False, server_header=False, ws="none",
        lifespan="off",
    )  # fmt: skip
    return uvicorn.Server(config)


def bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise SetupError(f"cannot listen on port {port}: {error.strerror}") from error
    # Without this, each reply's body waits up to 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(engine: Gumption, access: Access, port: int) -> None:
    """Serve until SIGTERM or Ctrl-C."""
    bind(access.host, port).close()  # a port in use is reported before the models' slow start
    batcher = Batcher(engine)
    _log.info("Loading the models")
    batcher.load()
    server = create_server(create_app(batcher, access))
    with bind(access.host, port) as listener:
        host = f"[{access.host}]" if ":" in access.host else access.host
        _log.info("Serving at http://%s:%d (Ctrl-C stops it)", host, listener.getsockname()[1])
        server.run([listener])
