"""Who may call the server, and with how much."""

import asyncio
import secrets
import socket
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address

from fastapi import HTTPException, Request
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gumption.errors import InputError
from gumption.server.refusals import refusal

MAX_BYTES = 1_000_000
_UPLOAD_SECONDS = 30  # so that a stalled client cannot hold up a shutdown
_OPEN_PATHS = ("/", "/healthz", "/openapi.json")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host.strip("[]"))
    except ValueError:
        return None


def _is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


@dataclass(frozen=True)
class Access:
    """The address to listen on, the token to demand, and more names that the server goes by."""

    host: str = "127.0.0.1"
    token: str = field(default="", repr=False)
    names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.token and not _is_loopback(self.host):
            raise InputError(f"other computers could reach '{self.host}': set GUMPTION_TOKEN first")
        if not self.token and self.names:
            raise InputError("--allow-host lets other computers in: set GUMPTION_TOKEN first")
        if not (self.token.isascii() and self.token.isprintable()):
            raise InputError("GUMPTION_TOKEN must be printable ASCII, as it is sent in a header")

    def require(self, request: Request) -> None:
        """Raise unless the request may go on."""
        headers, path = request.headers, request.scope["path"]
        if not self._goes_by(headers.get("host", "")):
            raise HTTPException(400, "the Host header is not this server's; see --allow-host")
        if path != "/" and _from_another_site(headers):  # a link may lead to the page
            raise HTTPException(403, "other sites may not call this server from a browser")
        if self.token and path not in _OPEN_PATHS and not path.startswith("/static/"):
            scheme, _, given = headers.get("authorization", "").partition(" ")
            known = secrets.compare_digest(given.strip().encode(), self.token.encode())
            if scheme.lower() != "bearer" or not known:
                message = "send the server's token as 'Authorization: Bearer TOKEN'"
                raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})

    def _goes_by(self, host: str) -> bool:
        """Another site can point its own name at this server, but it cannot own an address."""
        name, _, port = host.lower().rpartition(":")
        name = name if port.isdigit() and name else host.lower()
        if _is_loopback(name) or name in map(str.lower, self.names):
            return True
        own = (self.host.lower(), socket.gethostname().lower())
        return not _is_loopback(self.host) and (name in own or _address(name) is not None)


def _from_another_site(headers: Headers) -> bool:
    own = [f"{scheme}://{headers['host']}".lower() for scheme in ("http", "https")]
    site = headers.get("sec-fetch-site", "none")
    return site not in ("none", "same-origin") or headers.get("origin", own[0]).lower() not in own


async def _read_body(request: Request) -> bytes:
    too_large = HTTPException(413, "the request is larger than the limit of 1 MB")
    if int(request.headers.get("content-length", 0)) > MAX_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(_UPLOAD_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BYTES:
                    raise too_large
    except TimeoutError:
        message = f"the request did not arrive within {_UPLOAD_SECONDS} s"
        raise HTTPException(408, message, {"Connection": "close"}) from None
    return bytes(body)


class Guard:
    """Admits a request before any of it is parsed, and keeps its faults out of uvicorn's log."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        unread: list[Message] = []

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            request = Request(scope, receive)
            self._access.require(request)
            unread.append({"type": "http.request", "body": await _read_body(request)})
            await self._app(scope, replay, send_guarded)
        except ClientDisconnect:
            pass
        except Exception as error:
            await refusal(error)(scope, receive, send_guarded)
