"""The status page's data, as a script reads it."""

import json
import threading
from collections import Counter
from contextlib import suppress
from http.client import HTTPException
from typing import Any

from .process import Daemon
from .senders import Reply, send_http

Stacks = Counter[tuple[str, str, str, str]]


class Page:
    def __init__(self, daemon: Daemon, endpoint: str) -> None:
        self.daemon, self.endpoint = daemon, endpoint

    def get(self, path: str, **options: Any) -> Reply:
        options.setdefault("method", "GET")
        return send_http(self.endpoint, path=path, **options)

    def json(self, path: str) -> Any:
        reply = self.get(path)
        assert reply.status == 200, reply.message
        return json.loads(reply.body)

    def status(self) -> Any:
        return self.json("/api/status")

    def stacks(self, query: str = "") -> Stacks:
        return stacks(self.json(f"/api/flame?{query}")["flame"])

    def send(self, request: Any, **options: Any) -> None:
        assert send_http(self.daemon.http, request, **options).ok


class Traffic:
    """Sends its `requests`, which may be replaced, several times a second until it is stopped."""

    def __init__(self, endpoint: str, *requests: Any) -> None:
        self.requests = requests
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._send, args=[endpoint])
        self._thread.start()

    def _send(self, endpoint: str) -> None:
        while not self._stopped.is_set():
            for request in self.requests:
                with suppress(OSError, HTTPException):  # A test may stop the relay.
                    send_http(endpoint, request, timeout=1)
            self._stopped.wait(0.15)

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()


def stacks(flame: Any) -> Stacks:
    """The weight of each (service, type, thread, frames from the root)."""
    texts, nodes, lanes, series = (flame[key] for key in ("texts", "nodes", "lanes", "series"))
    found: Stacks = Counter()
    for lane, node, weight in zip(*flame["rows"].values(), flame["weights"], strict=True):
        names = []
        while node:
            names.append(texts[flame["frames"]["name"][nodes["frame"][node]]])
            node = nodes["caller"][node]
        owner = lanes["series"][lane]
        kind = "/".join(
            texts[flame["types"][part][series["type"][owner]]] for part in ("name", "unit")
        )
        thread = texts[lanes["thread"][lane]]
        found[texts[series["service"][owner]], kind, thread, ";".join(reversed(names))] += weight
    return found


def embedded_flame(html: bytes) -> Any:
    """The data of a file from `convert --to html`."""
    return json.loads(html.partition(b'id="data">')[2].partition(b"</script>")[0])
