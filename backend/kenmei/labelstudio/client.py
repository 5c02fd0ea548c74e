"""The part of Label Studio's API that kenmei uses."""

import json
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpx

from kenmei.labelstudio.messages import Json, Project, Task
from kenmei.settings import Connection
from kenmei_models.errors import KenmeiError

PAGE = 200
MAX_IDS = 24  # in one address, which proxies limit to 4 or 8 KB
PAUSES = (0.5, 2, 5)  # between tries


class LabelStudioError(KenmeiError):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class LabelStudio:
    def __init__(self, connection: Connection) -> None:
        self.url = connection.url.rstrip("/")
        self._token = connection.token.get_secret_value().strip()
        if not (self._token.isascii() and self._token.isprintable() and self.url.startswith(("http://", "https://"))):
            raise LabelStudioError("Give Label Studio's address with http:// or https://, and its token as copied.")
        local = httpx.URL(self.url).host in ("localhost", "127.0.0.1", "::1")
        self._http = httpx.Client(base_url=self.url, timeout=httpx.Timeout(120, connect=5), trust_env=not local)
        self.clock_offset = 0.0  # of its clock against ours, to within a second
        self._personal = self._token.count(".") == 2  # a JSON web token, to be exchanged for short-lived ones
        self._authorization = "" if self._personal else f"Token {self._token}"

    def call(self, method: str, path: str, body: Any = None, **query: Any) -> Any:
        """A request that is safe to repeat is tried again while Label Studio is busy."""
        pauses = list(PAUSES)
        renewed = not self._authorization
        if renewed:
            self._renew()
        while True:
            response = self._send(method, path, body, query, {"Authorization": self._authorization})
            if response.status_code == 401 and self._personal and not renewed:
                self._renew()
                renewed = True
            elif pauses and (response.status_code == 429 or (response.is_server_error and method != "POST")):
                asked = response.headers.get("Retry-After", "")
                time.sleep(max(pauses.pop(0), min(int(asked), 60) if asked.isdecimal() else 0))
            else:
                return self._answer(response)

    def file(self, path: str, most: int) -> bytes:
        """For use just after a call, which leaves the access token fresh."""
        response = self._send("GET", path, None, {}, {"Authorization": self._authorization, "Range": f"bytes=0-{most}"})
        if not response.is_success:
            raise LabelStudioError(f"Label Studio answered {response.status_code}.", response.status_code)
        if len(response.content) > most:
            raise LabelStudioError(f"It is over {most >> 20} MB.", 413)
        return response.content

    def _renew(self) -> None:
        answer = self._answer(self._send("POST", "/api/token/refresh/", {"refresh": self._token}, {}, {}))
        self._authorization = f"Bearer {answer['access']}"

    def _send(self, method: str, path: str, body: Any, query: Json, headers: dict[str, str]) -> httpx.Response:
        content = None if body is None else json.dumps(body)
        try:
            return self._http.request(
                method, path, content=content, params=query, headers=headers | {"Content-Type": "application/json"}
            )
        except httpx.HTTPError as error:
            raise LabelStudioError(f"Label Studio does not answer at {self.url} ({error}). Is it running?") from error

    def _answer(self, response: httpx.Response) -> Any:
        status = response.status_code
        if date := parsedate_tz(response.headers.get("Date", "")):
            self.clock_offset = mktime_tz(date) - time.time()
        if status == 401:
            raise LabelStudioError(
                "Label Studio refused the token. Copy a personal access token from Account & Settings; "
                "a legacy token works only where the organization has turned those on.",
                status,
            )
        try:
            answer = response.json() if response.content else None
        except ValueError:
            raise LabelStudioError(
                f"{self.url} answered {status}, but not as Label Studio's API does.", status
            ) from None
        if not response.is_success:
            detail = answer.get("validation_errors") or answer.get("detail") if isinstance(answer, dict) else answer
            request = response.request
            raise LabelStudioError(
                f"Label Studio answered {status} to {request.method} {request.url.path}: {str(detail)[:400]}", status
            )
        return answer

    def project(self, number: int) -> Project:
        return Project.model_validate(self.call("GET", f"/api/projects/{number}/"))

    def count_tasks(self, project: int) -> int:
        return int(self.call("GET", "/api/tasks/", project=project, page_size=1, include="id")["total"])

    def tasks(self, project: int, *, since: float | None = None) -> Iterator[list[Task]]:
        """Pages of tasks with their annotations. They go by id, so that a deletion cannot shift one."""
        recent = [_filter("updated_at", "greater", _iso(since), "Datetime")] if since else []
        last, bounded = 0, False
        while True:
            # Label Studio totals all that a query matches, so where ids are dense an upper bound spares it much.
            bound = [_filter("id", "less_or_equal", last + 2 * PAGE)] * bounded
            if page := self._list(project, "and", [_filter("id", "greater", last), *bound, *recent]):
                yield page
                last = page[-1].id
            elif not bounded:
                return
            bounded = len(page) == PAGE

    def tasks_by_id(self, project: int, ids: Sequence[int]) -> list[Task]:
        """Through the list, since reading one task makes Label Studio ask for a prediction."""
        filters = [_filter("id", "equal", task_id) for task_id in ids]
        pages = (filters[start : start + MAX_IDS] for start in range(0, len(ids), MAX_IDS))
        return [task for page in pages for task in self._list(project, "or", page)]

    def _list(self, project: int, conjunction: str, filters: list[Json]) -> list[Task]:
        query = {"filters": {"conjunction": conjunction, "items": filters}, "ordering": ["tasks:id"]}
        answer = self.call(
            "GET",
            "/api/tasks/",
            project=project,
            fields="all",
            page_size=PAGE,
            query=json.dumps(query, separators=(",", ":")),
        )
        return [Task.model_validate(task) for task in answer["tasks"]]


def _filter(field: str, operator: str, value: Any, type_: str = "Number") -> Json:
    return {"filter": f"filter:tasks:{field}", "operator": operator, "type": type_, "value": value}


def _iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
