"""The frame of a stand-in: a loopback HTTP server, a clock, an account, and faults to switch on."""

import hashlib
import json
import random
import socket
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from django.template.loader import render_to_string

from labeling.providers.standins.records import Records, Row


@dataclass(frozen=True)
class Request:
    method: str
    # The address under which the stand-in is served, and the path below it.
    site: str
    path: str
    query: Mapping[str, str]
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""

    @property
    def form(self) -> dict[str, str]:
        return dict(parse_qsl(self.body.decode(errors="replace")))

    @property
    def worker_name(self) -> str:
        """A stand-in has no sign-in, so each of its pages says who is looking."""
        return (self.form or self.query).get("worker", "").strip() or "Visitor 1"


@dataclass(frozen=True)
class Reply:
    status: int
    body: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def json(cls, value: Any, status: int = 200) -> "Reply":
        return cls(status, json.dumps(value), {"Content-Type": "application/json"})

    @classmethod
    def page(cls, template: str, status: int = 200, **context: Any) -> "Reply":
        html = render_to_string(f"providers/standins/{template}.html", context)
        return cls(status, html, {"Content-Type": "text/html; charset=utf-8"})

    @classmethod
    def redirect(cls, url: str, **query: str) -> "Reply":
        return cls(303, headers={"Location": f"{url}?{urlencode(query)}" if query else url})


class Denied(Exception):
    """Ends a request with an error reply, and undoes whatever it had changed."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply.body)
        self.reply = reply


class Fault(Enum):
    THROTTLE = auto()
    # A server error, or a closed connection, with the work not done.
    ERROR = auto()
    LOSE_REQUEST = auto()
    # The same two after the work is done: a client cannot tell them from the first two.
    ERROR_AFTER = auto()
    LOSE_REPLY = auto()


@dataclass
class Faults:
    """What goes wrong: at random by `rates`, or for the next calls of one operation."""

    rates: dict[Fault, float] = field(default_factory=dict)
    planned: dict[str, deque[Fault]] = field(default_factory=lambda: defaultdict(deque))
    chance: random.Random = field(default_factory=lambda: random.Random(0))
    # Called with the operation once its work is saved, before the reply leaves.
    before_reply: Callable[[str], None] = lambda operation: None
    caused: Counter[Fault] = field(default_factory=Counter)

    def plan(self, operation: str, *faults: Fault) -> None:
        self.planned[operation].extend(faults)

    def draw(self, operation: str) -> Fault | None:
        if self.planned[operation]:
            fault: Fault | None = self.planned[operation].popleft()
        else:
            weights = [*self.rates.values(), 1 - sum(self.rates.values())]
            fault = self.chance.choices([*self.rates, None], weights)[0]
        if fault:
            self.caused[fault] += 1
        return fault


class StandIn:
    """A marketplace in miniature. Subclasses give the API, the workers' site and the rules."""

    def __init__(self, path: Path, *, currency: str = "USD", cents: int = 1_000_000_00) -> None:
        self.records = Records(path)
        self.faults = Faults()
        self.calls: Counter[str] = Counter()
        self.url = ""
        self._salt = path.name
        with self.records.change():
            if not self.records.get("account", ""):
                self.records.add("account", "", currency=currency, funds=cents, held=0, ahead=0)

    def operation(self, request: Request) -> str | None:
        """The name of the API operation, or None for a page of the workers' site."""
        raise NotImplementedError

    def call(self, operation: str, request: Request) -> Reply:
        raise NotImplementedError

    def failure(self, *, throttled: bool) -> Reply:
        raise NotImplementedError

    def page(self, request: Request) -> Reply:
        raise NotImplementedError

    def format_id(self, digits: str) -> str:
        """A worker's id in the marketplace's style, from 64 hexadecimal digits."""
        raise NotImplementedError

    def fall_due(self, row: Row) -> None:
        """Do what the marketplace does unasked when a row's time comes."""
        raise NotImplementedError

    @property
    def account(self) -> Row:
        account = self.records.get("account", "")
        assert account
        return account

    @property
    def now(self) -> float:
        return time.time() + self.account["ahead"]

    @contextmanager
    def step(self) -> Iterator[None]:
        """One transaction, in which everything overdue has happened."""
        with self.records.change():
            while rows := self.records.due(self.now):
                for row in rows:
                    row["due"] = None
                    self.fall_due(row)
            yield

    def worker_id(self, name: str) -> str:
        """The id of whoever works here under this name. On another stand-in they have another."""
        id = self.format_id(hashlib.sha256(f"{self._salt} {name}".encode()).hexdigest())
        with self.records.change():
            if not self.records.get("name", id):
                self.records.add("name", id, name=name)
        return id

    def worker_name(self, id: str) -> str:
        row = self.records.get("name", id)
        return row["name"] if row else id

    def advance(self, seconds: float) -> None:
        with self.records.change():
            self.account["ahead"] += seconds

    def set_funds(self, cents: int) -> None:
        with self.records.change():
            self.account["funds"] = cents

    def pay(self, worker: str, assignment: str, what: str, cents: int, fee: int) -> None:
        """Move money, and keep the proof."""
        self.account["funds"] -= cents + fee
        self.records.add(
            "transfer",
            f"{random.getrandbits(96):024x}",
            parent=assignment,
            worker=worker,
            what=what,
            cents=cents,
            fee=fee,
        )

    def transfers(self, assignment: str | None = None) -> list[Row]:
        with self.step():
            return self.records.all("transfer", assignment)

    def respond(self, request: Request) -> Reply | None:
        """None means that the connection closes with no reply."""
        operation = self.operation(request)
        if operation is None:
            return self.visit(request)
        self.calls[operation] += 1
        fault = self.faults.draw(operation)
        if fault in (None, Fault.ERROR_AFTER, Fault.LOSE_REPLY):
            reply = self._attempt(lambda: self.call(operation, request))
            self.faults.before_reply(operation)
            if fault is None:
                return reply
        if fault in (Fault.LOSE_REQUEST, Fault.LOSE_REPLY):
            return None
        return self.failure(throttled=fault is Fault.THROTTLE)

    def visit(self, request: Request) -> Reply:
        return self._attempt(lambda: self.page(request))

    def _attempt(self, work: Callable[[], Reply]) -> Reply:
        try:
            with self.step():
                return work()
        except Denied as denied:
            return denied.reply

    def start(self) -> str:
        """Listen on a free loopback port, in a thread of this process."""
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.standin = self
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        return self.url

    def _listen(self) -> None:
        with self._server:
            while self.url:
                self._server.handle_request()

    def stop(self) -> None:
        self.url = ""
        # The listener sleeps until someone connects.
        with suppress(ConnectionError):
            socket.create_connection(("127.0.0.1", self._server.server_address[1])).close()
        self._listener.join()
        self.records.close()


class _Server(ThreadingHTTPServer):
    standin: StandIn
    request_queue_size = 64


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def _serve(self) -> None:
        standin, url = self.server.standin, urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length") or 0))
        query = dict(parse_qsl(url.query))
        request = Request(self.command, standin.url, url.path, query, headers, body)
        reply = standin.respond(request) if standin.url else None
        if reply is None:
            self.close_connection = True
            return
        content = reply.body.encode()
        self.send_response(reply.status)
        for name, value in {**reply.headers, "Content-Length": str(len(content))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = do_DELETE = _serve

    def log_message(self, format: str, *args: Any) -> None:
        pass
