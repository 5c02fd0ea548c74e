"""Who may call the server."""

import ipaddress
import secrets
from urllib.parse import urlsplit

from flask import Flask, abort, request

from kenmei.settings import Settings


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def same_secret(given: str, wanted: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), wanted.encode())


def protect(app: Flask, settings: Settings) -> None:
    own_hosts = {urlsplit(url).hostname for url in (settings.url, settings.browser_url) if url}

    @app.before_request
    def check() -> None:
        # Without a secret, a web page could reach this machine under a name of its own (DNS rebinding).
        host = urlsplit(f"//{request.host}").hostname or ""
        if not (settings.secret or is_loopback(host) or host in own_hosts):
            abort(403, "kenmei does not answer under this host name. Set KENMEI_URL to it, and set KENMEI_SECRET.")
        if request.blueprint == "editor" or request.endpoint == "static":  # the editor's routes have a key of their own
            return
        if request.origin and request.origin.partition("://")[2] != request.host:
            abort(403, "Pages of other sites may not call kenmei.")
        if settings.secret and request.endpoint != "protocol.health":
            sent = request.authorization
            if not (sent and same_secret(sent.password or sent.token or "", settings.secret.get_secret_value())):
                abort(401, "Give KENMEI_SECRET as the password, as in http://kenmei:SECRET@host:9090.")
