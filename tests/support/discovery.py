"""What the tests of target discovery share: lists of targets, and a name server."""

import contextlib
import fcntl
import json
import socket
import socketserver
import struct
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from .environment import ROOT, wait_until
from .process import Daemon

A, CNAME, AAAA, SRV = 1, 5, 28, 33
SERVFAIL, NXDOMAIN = 2, 3
FAILING = "Cannot refresh a source of targets"


def write_targets(file: Path, *addresses: str, **labels: str) -> None:
    """Replaces the file at once."""
    draft = file.with_suffix(".tmp")
    draft.write_text(json.dumps([{"targets": addresses, "labels": labels}]))
    draft.replace(file)


def series(daemon: Daemon, name: str = "profrelay_scrape_up") -> dict[str, float]:
    return {labels["target"]: v for n, labels, v in daemon.metrics().series if n == name}


def wait_up(daemon: Daemon, *urls: str) -> None:
    """Until these are up, and no other target has a series."""
    wait_until(lambda: series(daemon) == dict.fromkeys(urls, 1), f"exactly {urls}")


def annotations(kind: str, **keys: Any) -> dict[str, str]:
    keys = {"scrape": "true", **keys}
    return {f"profiles.grafana.com/{kind}.{key}": str(value) for key, value in keys.items()}


def encode_name(name: str) -> bytes:
    return b"".join(bytes([len(p)]) + p.encode() for p in name.split(".") if p) + b"\0"


def srv(host: str, port: int) -> tuple[int, bytes]:
    return SRV, struct.pack("!HHH", 0, 0, port) + encode_name(host)


def ip(address: str) -> tuple[int, bytes]:
    kind, family = (AAAA, socket.AF_INET6) if ":" in address else (A, socket.AF_INET)
    return kind, socket.inet_pton(family, address)


class NameServer:
    """`zone` has, for a name, its records as pairs of type and data, or else an error's code."""

    def __init__(self) -> None:
        self.zone: dict[str, list[tuple[int, bytes]] | int] = {}

    def answer(self, query: bytes, limit: int) -> bytes:
        end, labels = 12, []
        while size := query[end]:
            labels.append(query[end + 1 : end + 1 + size].decode())
            end += size + 1
        wanted = int.from_bytes(query[end + 1 : end + 3])
        found = self.zone.get(".".join(labels), NXDOMAIN)
        code, records = (found, []) if isinstance(found, int) else (0, found)
        answers = [
            struct.pack("!HHHIH", 0xC00C, kind, 1, 0, len(data)) + data
            for kind, data in records
            if kind in (wanted, CNAME)
        ]
        if end + 5 + sum(map(len, answers)) > limit:
            code, answers = 0x200, []  # Truncated.
        head = struct.pack("!HHHHH", 0x8580 | code, 1, len(answers), 0, 0)
        return query[:2] + head + query[12 : end + 5] + b"".join(answers)


def run_isolated(file: str) -> None:
    """Runs a file of tests in a new network and mount namespace."""
    unshare = ["unshare", "--map-root-user", "--net", "--mount"]
    if subprocess.run([*unshare, "true"], check=False).returncode:
        pytest.skip("namespaces cannot be made here")
    inner = ["-m", "pytest", "-q", "-p", "no:cacheprovider", file]
    subprocess.run([*unshare, sys.executable, *inner], cwd=ROOT, check=True)


@contextlib.contextmanager
def only_name_server(folder: Path) -> Iterator[NameServer]:
    """For a file under `run_isolated`. A loopback that is still down shows that it is."""
    get_flags, set_flags, up = 0x8913, 0x8914, 1
    with socket.socket() as control:
        flags = fcntl.ioctl(control, get_flags, struct.pack("16s24x", b"lo"))[16]
        if flags & up or [name for _, name in socket.if_nameindex()] != ["lo"]:
            pytest.exit("these tests need a new network namespace", 1)
        fcntl.ioctl(control, set_flags, struct.pack("16sH22x", b"lo", up))
    conf = folder / "resolv.conf"
    conf.write_text("nameserver 127.0.0.1\nsearch shop.test\noptions timeout:1 attempts:1\n")
    subprocess.run(["mount", "--bind", conf, "/etc/resolv.conf"], check=True)
    names = NameServer()

    class Datagram(socketserver.DatagramRequestHandler):
        def handle(self) -> None:
            self.wfile.write(names.answer(self.rfile.read(), 512))

    class Stream(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            answer = names.answer(self.rfile.read(int.from_bytes(self.rfile.read(2))), 65535)
            self.wfile.write(len(answer).to_bytes(2) + answer)

    where = ("127.0.0.1", 53)
    with socketserver.UDPServer(where, Datagram) as udp, socketserver.TCPServer(where, Stream) as t:
        for server in (udp, t):
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield names
        udp.shutdown()
        t.shutdown()
