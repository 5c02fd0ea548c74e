"""The Flask application."""

import logging

from flask import Flask, Response, jsonify
from flask.typing import ResponseReturnValue
from pydantic import ValidationError
from sqlalchemy.exc import DBAPIError
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from kenmei.server import access, editor, metrics, protocol, status
from kenmei.service import Service
from kenmei.settings import explain
from kenmei_models.errors import KenmeiError

log = logging.getLogger(__name__)

MAX_REQUEST_MB = 200


def create_app(service: Service) -> Flask:
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_MB * 2**20
    access.protect(app, service.settings)
    for routes in (protocol, editor, status, metrics):
        app.register_blueprint(routes.blueprint(service))

    @app.errorhandler(Exception)
    def refuse(error: Exception) -> ResponseReturnValue:
        code, message = _describe(error)
        headers = {"WWW-Authenticate": 'Basic realm="kenmei"'} if code == 401 else {}
        return jsonify(error=message), code, headers

    @app.after_request
    def harden(response: Response) -> Response:
        policy = "default-src 'none'; style-src 'self'; form-action 'self'; frame-ancestors 'none'"
        response.headers.update({"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff"})
        response.headers["Referrer-Policy"] = "same-origin"
        return response

    return app


def _describe(error: Exception) -> tuple[int, str]:
    """Bodies hold secrets, so no part of one is logged."""
    match error:
        case RequestEntityTooLarge():
            return 413, f"The request is over {MAX_REQUEST_MB} MB. Select fewer tasks."
        case HTTPException():
            return error.code or 500, error.description or error.name
        case ValidationError():
            return 400, f"The request is malformed. {explain(error)}"
        case KenmeiError():
            return 400, str(error)
        case DBAPIError():
            log.error("The database failed: %s", error.orig)
            return 503, f"The database failed: {error.orig}"
    log.error("A request failed.", exc_info=error)
    return 500, "kenmei failed. Its log has the details."
