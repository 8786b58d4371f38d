"""The steps that every HTTP stack takes with a request: record it, then send it or answer it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any
from urllib.parse import unquote, urlsplit

from pytest_prefixguard.capture.network_block import plan_for, sending
from pytest_prefixguard.capture.routing import Route, active, needs_body
from pytest_prefixguard.capture.tee import Tee
from pytest_prefixguard.capture.upload import Upload
from pytest_prefixguard.capture.wire import Answer

_being_sent: ContextVar[tuple[str | None, str] | None] = ContextVar("being_sent", default=None)


class Outgoing:
    """A request on its way. It is recorded when its `plan` is first needed."""

    def __init__(self, method: str, url: object, body: object) -> None:
        self.method, self.url = method.upper(), url
        self._body = body
        self._plan: Route | None = None

    @property
    def plan(self) -> Route:
        if self._plan is None:
            body = self._body.body() if isinstance(self._body, Upload) else self._body
            self._plan = plan_for(self.method, self.url, body)
        return self._plan

    @property
    def plan_so_far(self) -> Route:
        """Return the route, or an empty one while the body is still being uploaded.

        Until an upload is complete, there is nothing to record and no reason to block it.
        """
        is_uploading = isinstance(self._body, Upload) and not self._body.is_complete
        return Route() if is_uploading and self._plan is None else self.plan

    @contextmanager
    def sending(self) -> Iterator[None]:
        """Wrap the real send. If the request is blocked and reaches a connection, exit quietly."""
        plan = self.plan_so_far
        token = _being_sent.set(_host_and_path(self.url))
        try:
            with sending(plan, self.url):
                yield
        except BaseException:
            self.fail()
            raise
        finally:
            with suppress(ValueError):  # a dropped coroutine is closed in some other context
                _being_sent.reset(token)

    def fail(self) -> None:
        if tee := self.plan.tee:
            tee.fail()

    def answer(self) -> Answer:
        """What the request gets in place of a server's response."""
        assert self.plan.instead_of_socket
        answer = self.plan.instead_of_socket()
        if tee := self.plan.tee:
            tee.tell(answer)
        return answer

    def copy_response(self, attach: Callable[[Tee, Any], None], response: Any) -> Any:
        if tee := self.plan.tee:
            try:
                attach(tee, response)
            except Exception:  # a mock's response may have any shape
                tee.fail()
        return response


def is_unseen(url: object) -> bool:
    """Whether to capture a request. Not if a client further up has already taken it."""
    try:
        return bool(active) and _being_sent.get() != _host_and_path(url)
    except ValueError:  # the client has an error of its own for such a URL
        return False


def is_body_needed(method: str, url: object) -> bool:
    return needs_body(method.upper(), urlsplit(str(url)).path)


def url_of(host: str, port: int | None, target: str) -> str:
    """Return the request's whole URL.

    `target` is from the request line: a path, or a whole URL if a proxy is to pass it on.
    """
    if target and not target.startswith("/"):
        return target if "://" in target else f"http://{target}"
    host = f"[{host.strip('[]')}]" if ":" in host else host
    return f"http://{host}:{port}{target}" if port else f"http://{host}{target}"


def _host_and_path(url: object) -> tuple[str | None, str]:
    parts = urlsplit(str(url))
    return parts.hostname, unquote(parts.path) or "/"
