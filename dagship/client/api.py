"""Requests to Airflow's REST API, with the login and the retries.

Airflow's generated client is no use here, since it drops a log's `error_detail`.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from dagship.backports import Self
from dagship.errors import CommandError
from dagship.terminal import say

Json = dict[str, Any]
Token = str | Callable[[], str]  # a function is called again when its token is refused
Answer = TypeVar("Answer")
TIMEOUT_SECONDS = 30
STREAM_TIMEOUT_SECONDS = 300  # Airflow sorts a whole log before it sends the first line
PAGE_SIZE = 100
OUTAGE_SECONDS = 90
RATE_LIMIT_SECONDS = 300
LOGIN_PAGES = ("login", "token/login")  # below auth/
NO_SUCH_ROUTE = (httpx.codes.NOT_FOUND, httpx.codes.METHOD_NOT_ALLOWED)


class Unreachable(CommandError):
    """No answer came, or none that an Airflow 3 would give."""


class ApiError(CommandError):
    """Airflow, or a proxy in front of it, answered with an error status."""

    def __init__(self, response: httpx.Response) -> None:
        self.response = response
        self.status = response.status_code
        try:
            self.detail = str(response.json()["detail"])
        except (ValueError, KeyError, TypeError):
            self.detail = response.reason_phrase
        super().__init__(f"{response.request.url.path} answered {self.status}: {self.detail}")

    @property
    def token_refused(self) -> bool:
        """Whether the token has expired (401) or was revoked (403), rather than lacks a right."""
        return self.status == httpx.codes.UNAUTHORIZED or self.detail == "Invalid JWT token"

    @property
    def rate_limited(self) -> bool:
        return self.status == httpx.codes.TOO_MANY_REQUESTS

    def unknown_fields(self) -> set[str]:
        """Return the fields of the request's body that this Airflow's version doesn't have."""
        try:
            problems = self.response.json()["detail"]
            return {one["loc"][-1] for one in problems if one["type"] == "extra_forbidden"}
        except (ValueError, KeyError, TypeError):
            return set()


class _Loopback(httpx.HTTPTransport):
    """Resolves `*.localhost`, which Astro's proxy goes by and macOS leaves to browsers."""

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        if not request.url.host.endswith(".localhost"):
            return super().handle_request(request)
        resolved = httpx.Request(
            request.method,
            request.url.copy_with(host="127.0.0.1"),
            headers=request.headers,  # The Host header keeps the name.
            stream=request.stream,
            extensions={**request.extensions, "sni_hostname": request.url.host},
        )
        return super().handle_request(resolved)


def _is_loopback(host: str) -> bool:
    return host in ("127.0.0.1", "::1", "localhost") or host.endswith(".localhost")


def path(*segments: object) -> str:
    """Join URL segments so that an id stays one segment, whatever it holds."""
    return "/".join(quote(str(segment), safe="") for segment in segments)


class Api:
    """A client whose calls take paths below /api/v2/. `login` is called for each new token."""

    def __init__(self, http: httpx.Client, login: Callable[[], str]) -> None:
        self.http = http
        self.credentials: Json | None = None  # the user name and password, if `login` has any
        self.rate_limit_seconds: float = RATE_LIMIT_SECONDS  # how long a request waits out 429s
        self._login = login
        self._token: str | None = None

    @property
    def url(self) -> str:
        return str(self.http.base_url).rstrip("/")

    @classmethod
    def at(
        cls, url: str, token: Token | None = None, user: str | None = None, password: str = ""
    ) -> Self:
        try:
            # A proxy from the environment can't reach this machine's loopback.
            direct = _Loopback() if _is_loopback(httpx.URL(url).host) else None
            http = httpx.Client(base_url=url, timeout=TIMEOUT_SECONDS, transport=direct)
        except (httpx.InvalidURL, ImportError) as error:
            raise CommandError(
                f"the proxy settings in the environment are no use: {error}"
            ) from error
        credentials = {"username": user, "password": password} if user and not token else None
        login = token if callable(token) else lambda: token or _request_token(http, credentials)
        api = cls(http, login)
        api.credentials = credentials
        return api

    @property
    def is_on_loopback(self) -> bool:
        return _is_loopback(self.http.base_url.host)

    @property
    def logged_in(self) -> bool:
        return self._token is not None

    def log_in(self) -> str:
        """Return the token, after getting one if there is none. Requests do this by themselves."""
        self._token = self._token or self._login()
        return self._token

    def get_without_login(self, where: str) -> Any:
        """Ask without logging in, which takes the database, unless a proxy insists on a token."""
        try:
            return _json(self.http, self._send("GET", where, "application/json"))
        except ApiError as error:
            if not error.token_refused:
                raise
        return self.get(where)

    def get(self, where: str, **params: Any) -> Any:
        return self.request("GET", where, params=params)

    def post(self, where: str, body: Json, **if_supported: Any) -> Any:
        """Send `body`, with those fields of `if_supported` that this Airflow's version has."""
        body = msgspec.to_builtins(body)
        try:
            return self.request("POST", where, json=body | if_supported)
        except ApiError as error:
            if not (unknown := error.unknown_fields() & if_supported.keys()):
                raise
        known = {name: value for name, value in if_supported.items() if name not in unknown}
        return self.request("POST", where, json=body | known)

    def patch(self, where: str, body: Json, **params: Any) -> Any:
        return self.request("PATCH", where, json=body, params=params)

    def find(self, where: str, **params: Any) -> Any:
        """Return the record, or None if it doesn't exist."""
        try:
            return self.get(where, **params)
        except ApiError as error:
            if error.status != httpx.codes.NOT_FOUND:
                raise
            return None

    def lines(self, where: str, **params: Any) -> Iterator[bytes]:
        """Yield the lines of an NDJSON answer as they arrive."""
        timeout = httpx.Timeout(TIMEOUT_SECONDS, read=STREAM_TIMEOUT_SECONDS)
        response = self._open("GET", where, "application/x-ndjson", params=params, timeout=timeout)
        with closing(response), reaching(self.http):
            # httpx's own iter_lines also splits at U+2028 and others, which JSON strings may hold.
            pending = bytearray()
            for chunk in response.iter_bytes():
                pending += chunk
                if b"\n" in chunk:
                    *complete, pending = pending.split(b"\n")
                    yield from map(bytes, complete)
            if pending:
                yield bytes(pending)

    def request(self, method: str, where: str, **options: Any) -> Any:
        return _json(self.http, self._open(method, where, "application/json", **options))

    def _open(self, method: str, where: str, accept: str, **options: Any) -> httpx.Response:
        """Send a request. Replace a refused token once, and wait out a rate limit."""
        deadline = time.monotonic() + self.rate_limit_seconds
        may_log_in_again, pause = True, 0
        while True:
            try:
                self.log_in()
                return self._send(method, where, accept, **options)
            except ApiError as error:
                if error.token_refused and may_log_in_again:
                    self._token, may_log_in_again = None, False
                    continue
                asked = error.response.headers.get("Retry-After", "")
                pause = max(1, int(asked) if asked.isdecimal() else min(2 * pause, 30))
                if not error.rate_limited or time.monotonic() + pause > deadline:
                    raise
                say(f"{error}; trying again in {pause} s")
                time.sleep(pause)

    def _send(self, method: str, where: str, accept: str, **options: Any) -> httpx.Response:
        headers = {"Accept": accept}
        if where.endswith(("assets/events", "upstreamAssetEvents")):
            headers["Connection"] = "close"  # These may answer 500, and then reset the connection.
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        return _send(self.http, method, f"api/v2/{where}", headers=headers, **options)


def retry_during_outage(ask: Callable[[], Answer]) -> Answer:
    """Repeat a request through a restart of the API server, for a command that waits anyway."""
    deadline = time.monotonic() + OUTAGE_SECONDS
    while True:
        try:
            return ask()
        except (Unreachable, ApiError) as error:
            refused = isinstance(error, ApiError) and not httpx.codes.is_server_error(error.status)
            if refused or time.monotonic() > deadline:
                raise
        time.sleep(1)


@contextmanager
def reaching(http: httpx.Client) -> Iterator[None]:
    try:
        yield
    except httpx.RequestError as error:
        raise Unreachable(f"no answer from {http.base_url}: {error}") from error


def _send(http: httpx.Client, method: str, where: str, **options: Any) -> httpx.Response:
    """Return a successful response, whose body is yet to be read."""
    with reaching(http):
        response = http.send(http.build_request(method, where, **options), stream=True)
        if secure := _https_form(http, response):
            response.close()
            http.base_url = secure
            return _send(http, method, where, **options)
        if not response.is_success:
            response.read()
            raise ApiError(response)
    return response


def _https_form(http: httpx.Client, response: httpx.Response) -> httpx.URL | None:
    """Return the base URL on https, if the response redirects there. No other host gets a token."""
    if not response.next_request or http.base_url.scheme != "http":
        return None
    target = response.next_request.url
    if (target.scheme, target.host) != ("https", http.base_url.host):
        return None
    return http.base_url.copy_with(scheme="https", port=target.port)


def _json(http: httpx.Client, response: httpx.Response) -> Any:
    try:
        with reaching(http):
            return response.json() if response.read() else {}
    except ValueError:
        raise Unreachable(f"{http.base_url} does not answer as Airflow 3's API does") from None


def _request_token(http: httpx.Client, credentials: Json | None) -> str:
    # Where every visitor is an admin, as under Astro, a token needs no credentials.
    method = "POST" if credentials else "GET"
    try:
        response = _send(http, method, "auth/token", json=credentials)
        if "html" in response.headers.get("Content-Type", "") and move_to_root_path(http):
            response.close()  # It is an error page that has lost its status.
            return _request_token(http, credentials)
        return str(_json(http, response)["access_token"])
    except ApiError as error:
        if httpx.codes.is_server_error(error.status) or error.rate_limited:
            raise
        if error.status in NO_SUCH_ROUTE and move_to_root_path(http):
            return _request_token(http, credentials)
        advice = (
            "set AIRFLOW_API_TOKEN or AIRFLOW_API_TOKEN_COMMAND, or a valid AIRFLOW_API_USER and "
            "AIRFLOW_API_PASSWORD. An environment with a url takes only its own token_command."
        )
        if credentials and (error.status in NO_SUCH_ROUTE or error.response.is_redirect):
            advice = "Airflow's login is not at that URL, which must end as [api] base_url does"
        problem = f"could not log in to {http.base_url} ({error.status})"
        raise CommandError(f"{problem}: {advice}") from error


def move_to_root_path(http: httpx.Client) -> bool:
    """Add the path of `[api] base_url` to a URL that has none, and return whether there is one.

    The API answers without that path too, but the login doesn't. Airflow's redirect to its login
    page gives the path. The redirect's host is ignored, so the password goes nowhere else.
    """
    with reaching(http):
        login_page = http.get("api/v2/auth/login").next_request
    root, _, page = (login_page.url.path if login_page else "").rpartition("/auth/")
    if not root or page.rstrip("/") not in LOGIN_PAGES or http.base_url.path != "/":
        return False
    http.base_url = http.base_url.copy_with(path=root)
    return True
