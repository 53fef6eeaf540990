"""Who may use the local API: this machine, or the holder of the token, and no foreign web page."""

import base64
import hmac
import secrets
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from dsmeans.node.config.address import Address, is_loopback
from dsmeans.node.config.folder import SiteFolder
from dsmeans.node.config.private import write_secret

# Pages may run their own inline code and ask this node, and nothing else. No page may embed them.
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def api_token(folder: SiteFolder, address: Address) -> str | None:
    """The folder's token, which is made if the API is about to face a network."""
    if not is_loopback(address.host) and not folder.token.exists():
        write_secret(folder.token, secrets.token_urlsafe(32).encode())
    return folder.read_token()


def error_response(status: int, text: str, **headers: str) -> web.Response:
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return web.json_response({"error": text}, status=status, headers=named)


def guard(token: str | None) -> Middleware:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        response = _refusal(request, token) or await handler(request)
        response.headers.update(HEADERS)
        return response

    return check


def _refusal(request: web.Request, token: str | None) -> web.Response | None:
    if _is_from_foreign_page(request):
        return error_response(403, "requests from other web pages are refused")
    if token is None:
        # A foreign page can point its own name at 127.0.0.1, but cannot hide that name.
        if not is_loopback(_host_name(request.headers.get("Host", ""))):
            return error_response(403, "without a token, the API answers only to localhost")
    elif request.path != "/healthz" and not hmac.compare_digest(_offered(request), token.encode()):
        refusal = error_response(
            401, "send the site's api.token as a bearer token, or as a password"
        )
        # A browser would hold a page's own request back, to ask for the password on every poll.
        scheme = "Bearer" if "X-Requested-With" in request.headers else "Basic"
        refusal.headers["WWW-Authenticate"] = f'{scheme} realm="dsmeans"'
        return refusal
    return None


def _is_from_foreign_page(request: web.Request) -> bool:
    headers = request.headers
    if "Origin" in headers:
        return headers["Origin"].partition("://")[2] != headers.get("Host")
    follows_link = request.method == "GET" and headers.get("Sec-Fetch-Dest") == "document"
    return headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and not follows_link


def _host_name(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""


def _offered(request: web.Request) -> bytes:
    """The token in a request. A browser can send one only as the password of Basic."""
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    try:
        if scheme.lower() == "basic":
            return base64.b64decode(credentials).partition(b":")[2]
        return credentials.encode() if scheme.lower() == "bearer" else b""
    except ValueError:
        return b""
