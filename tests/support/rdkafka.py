"""As much of librdkafka as the tests need, through ctypes: a client and the mock cluster."""

import ctypes
from collections.abc import Mapping
from ctypes import POINTER, byref, c_char_p, c_int, c_int32, c_int64, c_size_t, c_void_p
from typing import Any, NamedTuple

from .environment import PATIENCE

_library = ctypes.CDLL("librdkafka.so.1")
_WAIT_MS = int(PATIENCE * 1000)
_PARTITION_EOF = -191
_BEGINNING = -2
_COPY = 2


class Record(NamedTuple):
    partition: int
    key: bytes | None
    value: bytes
    headers: dict[str, bytes]


class _Message(ctypes.Structure):
    _fields_ = (
        ("err", c_int),
        ("topic", c_void_p),
        ("partition", c_int32),
        ("payload", c_void_p),
        ("len", c_size_t),
        ("key", c_void_p),
        ("key_len", c_size_t),
    )


class _Position(ctypes.Structure):
    _fields_ = (("topic", c_char_p), ("partition", c_int32), ("offset", c_int64))


def _call(name: str, *args: Any, returns: Any = c_int) -> Any:
    function = _library[f"rd_kafka_{name}"]
    function.restype = returns
    return function(*(arg.encode() if isinstance(arg, str) else arg for arg in args))


def _new(name: str, *args: Any) -> c_void_p:
    pointer = _call(name, *args, returns=c_void_p)
    assert pointer, name
    return c_void_p(pointer)


def _check(name: str, *args: Any) -> None:
    code = _call(name, *args)
    assert code == 0, f"{name}: {_call('err2str', code, returns=c_char_p)}"


def _handle(is_consumer: bool, properties: Mapping[str, str]) -> c_void_p:
    conf, why = _new("conf_new"), ctypes.create_string_buffer(512)
    for name, value in {"log_level": "0", "socket.nagle.disable": "true", **properties}.items():
        _check("conf_set", conf, name, value, why, c_size_t(len(why)))
    return _new("new", is_consumer, conf, why, c_size_t(len(why)))


def _positions(topic: str, partitions: int) -> tuple[c_void_p, list[_Position]]:
    whole = _new("topic_partition_list_new", partitions)
    add = ("topic_partition_list_add", whole, topic)
    return whole, [_call(*add, n, returns=POINTER(_Position)).contents for n in range(partitions)]


def _headers(message: Any) -> dict[str, bytes]:
    found: dict[str, bytes] = {}
    headers, name, value, size = c_void_p(), c_char_p(), c_void_p(), c_size_t()
    if _call("message_headers", message, byref(headers)) == 0:
        for index in range(_call("header_cnt", headers, returns=c_size_t)):
            _check("header_get_all", headers, c_size_t(index), *map(byref, (name, value, size)))
            found[(name.value or b"").decode()] = ctypes.string_at(value, size.value)
    return found


def produce(
    broker: str,
    topic: str,
    *values: bytes,
    partition: int = 0,
    headers: Mapping[str, bytes] | None = None,
) -> None:
    handle = _handle(False, {"bootstrap.servers": broker, "enable.idempotence": "true"})
    for value in values:
        # Each argument follows its `rd_kafka_vtype_t`.
        args = [1, topic, 3, partition, 4, value, c_size_t(len(value)), 7, _COPY]
        for name, text in (headers or {}).items():
            args += [9, name, text, c_int64(len(text))]
        _check("producev", handle, *args, 0)
    _check("flush", handle, _WAIT_MS)
    _call("destroy", handle, returns=None)


def _consumer(broker: str, group: str) -> c_void_p:
    """It joins no group, and commits nothing."""
    properties = {"bootstrap.servers": broker, "group.id": group, "fetch.wait.max.ms": "10"}
    return _handle(
        True, {**properties, "enable.auto.commit": "false", "enable.partition.eof": "true"}
    )


def read_all(broker: str, topic: str, partitions: int) -> list[Record]:
    handle, records = _consumer(broker, "reader"), []
    whole, positions = _positions(topic, partitions)
    for position in positions:
        position.offset = _BEGINNING
    _check("assign", handle, whole)
    unread = set(range(partitions))
    while unread:
        pointer = _call("consumer_poll", handle, _WAIT_MS, returns=POINTER(_Message))
        message = pointer.contents
        if message.err == _PARTITION_EOF:
            unread.discard(message.partition)
        else:
            assert message.err == 0, message.err
            key = ctypes.string_at(message.key, message.key_len) if message.key else None
            value = ctypes.string_at(message.payload, message.len)
            records.append(Record(message.partition, key, value, _headers(pointer)))
        _call("message_destroy", pointer, returns=None)
    _call("destroy", handle, returns=None)
    return records


def committed(broker: str, group: str, topic: str, partitions: int) -> list[int | None]:
    handle = _consumer(broker, group)
    whole, positions = _positions(topic, partitions)
    _check("committed", handle, whole, _WAIT_MS)
    _call("destroy", handle, returns=None)
    return [position.offset if position.offset >= 0 else None for position in positions]


def commit(broker: str, group: str, topic: str, offset: int) -> None:
    """Of the first partition, for a group that has no member."""
    handle = _consumer(broker, group)
    whole, (position,) = _positions(topic, 1)
    position.offset = offset
    _check("commit", handle, whole, 0)
    _call("destroy", handle, returns=None)


class MockCluster:
    """One broker on a loopback port. A group takes 3 s to form, and a partition keeps 5 MB."""

    PRODUCE = 0  # The kinds of request.
    OFFSET_COMMIT = 8

    def __init__(self) -> None:
        self._handle = _handle(False, {})
        self._cluster = _new("mock_cluster_new", self._handle, 1)
        self.address = _call("mock_cluster_bootstraps", self._cluster, returns=c_char_p).decode()

    def create(self, topic: str, partitions: int) -> None:
        _check("mock_topic_create", self._cluster, topic, partitions, 1)

    def fail(self, kind: int, *codes: int) -> None:
        """Answers the next requests of a kind with these of Kafka's error codes."""
        count, array = c_size_t(len(codes)), (c_int * len(codes))(*codes)
        _call("mock_push_request_errors_array", self._cluster, kind, count, array, returns=None)

    def set_up(self, is_up: bool) -> None:
        _check("mock_broker_set_up" if is_up else "mock_broker_set_down", self._cluster, 1)

    def stop(self) -> None:
        _call("mock_cluster_destroy", self._cluster, returns=None)
        _call("destroy", self._handle, returns=None)
