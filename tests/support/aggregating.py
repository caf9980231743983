"""What the tests of the `aggregate` processor share."""

from pathlib import Path
from typing import Any

from .builder import TIME, build
from .process import Config, Daemon
from .senders import send_http
from .setups import forwarding
from .sinks import GrpcSink, HttpSink, Sink
from .view import View

COUNT, HEAP = "samples/count", "inuse_space/bytes"


def aggregating(
    sink: GrpcSink | HttpSink,
    directory: Path | None = None,
    exporter: Config | None = None,
    **keys: Any,
) -> Config:
    """Unless `keys` has a window, only a stop or a reload ends it."""
    config = forwarding(sink, {"aggregate": {"window": "1h", **keys}}, **(exporter or {}))
    if directory:
        config["extensions"] = {"file_storage": {"directory": str(directory)}}
        config["processors"]["aggregate"]["storage"] = "file_storage"
    return config


def replica(name: str, *samples: dict[str, Any], service: str = "shop", **options: Any) -> Any:
    resource = {"service.name": service, "service.instance.id": name, **options.pop("resource", {})}
    return build(*samples, resource=resource, **options)


def heap(name: str, second: int, size: int, leaf: str = "cache", thread: int = 1) -> Any:
    sample = {"stack": [leaf], "values": [size], "attributes": {"thread.id": thread}}
    return replica(name, sample, sample_type=HEAP, time_unix_nano=TIME + second * 10**9)


def send_all(daemon: Daemon, *requests: Any, **options: Any) -> None:
    for request in requests:
        reply = send_http(daemon.http, request, **options)
        assert reply.ok, reply


def arrived(sink: Sink) -> View:
    return View(*(request.body for request in list(sink.received)))
