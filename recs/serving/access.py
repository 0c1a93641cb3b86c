"""Who may ask what: the host names and the token."""

import hmac
import re
from dataclasses import dataclass, field
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import parse_qs

from starlette.exceptions import HTTPException
from starlette.types import Scope

from recs.errors import RecsError

_HOST = re.compile(r"(?:\[([^\]]+)\]|([^:]+))(?::\d*)?")
# A browser that follows a link sends no header, so these take the token in the query too.
_PAGES = re.compile(r"/(docs(/[\w.-]+)?|openapi\.json)?")


@lru_cache(64)
def is_loopback(host: str) -> bool:
    """Whether a name or address can only mean this machine. No name is looked up."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() in ("localhost", "localhost.")


@dataclass(frozen=True)
class Access:
    """The rules for one server.

    On loopback, the token guards only what reveals stored histories, and other host names are
    refused, since a web page could point its own name at 127.0.0.1. Elsewhere it guards all.
    """

    token: str = field(repr=False)
    host: str = "127.0.0.1"
    require_token: bool = False  # guard every route on loopback too

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[!-~]+", self.token):
            raise RecsError("The token (RECS_TOKEN) must be printable ASCII without spaces.")

    def is_guarded(self) -> bool:
        """Whether every route but a bare /health needs the token."""
        return self.require_token or not is_loopback(self.host)

    def admit(self, scope: Scope) -> None:
        """Refuse a request that may reach no route."""
        if is_loopback(self.host) and not _names_loopback(_header(scope, b"host")):
            raise HTTPException(
                403, "Host: this server answers only to localhost. Let a proxy send that name."
            )
        if self.is_guarded() and scope["path"] != "/health":
            self.demand_token(scope, "This server needs its token")

    def has_token(self, scope: Scope) -> bool:
        scheme, _, offered = _header(scope, b"authorization").partition(b" ")
        if scheme.lower() != b"bearer":
            offered = b""
            if _PAGES.fullmatch(scope["path"]):
                query = parse_qs(scope["query_string"].decode("latin-1"))
                offered = query.get("token", [""])[0].encode()
        return hmac.compare_digest(offered.strip(), self.token.encode())

    def demand_token(self, scope: Scope, cause: str) -> None:
        if not self.has_token(scope):
            raise HTTPException(
                401,
                f"{cause}. Send the header 'Authorization: Bearer TOKEN', with RECS_TOKEN or "
                "the token in the link that `recs serve` printed.",
                {"WWW-Authenticate": "Bearer"},
            )


@lru_cache(64)
def _names_loopback(header: bytes) -> bool:
    name = _HOST.fullmatch(header.decode("latin-1"))
    return name is not None and is_loopback(name[1] or name[2])


def _header(scope: Scope, wanted: bytes) -> bytes:
    for name, value in scope["headers"]:
        if name == wanted:
            return value
    return b""
