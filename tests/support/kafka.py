"""A real Kafka broker, and configurations of the relays on either side of it."""

import socket
import subprocess
from pathlib import Path
from typing import Any

import pytest

from . import rdkafka
from .environment import PATIENCE, TOOLS, address, wait_until
from .process import Config
from .setups import QUICK_RETRY, forwarding
from .sinks import GrpcSink, HttpSink

TOPIC = "otlp_profiles"
GROUP = "otel-collector"
ASSIGNED = "The group has assigned partitions."
LAG = "otelcol_kafka_receiver_offset_lag"
RECORDS = "profrelay_kafka_records_total"


class Broker:
    """One node on loopback. `listeners` are further security protocols, each with a port."""

    def __init__(
        self,
        directory: Path,
        partitions: int = 1,
        listeners: tuple[str, ...] = (),
        settings: dict[str, Any] | None = None,
        format_args: tuple[str, ...] = (),
    ) -> None:
        if not (TOOLS / "kafka" / "complete").exists():
            pytest.skip("the broker is not fetched; `make interop-tools` fetches it")
        self.addresses = {name: address() for name in ("PLAINTEXT", *listeners)}
        self.address = self.addresses["PLAINTEXT"]
        self.data = directory / "data"
        self._directory = directory
        self._file = directory / "server.properties"
        settings = {**self._settings(), "num.partitions": partitions, **(settings or {})}
        self._file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        # The JVM looks up its own host name, which must not go to a name server.
        (directory / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
        tool = ("kafka.tools.StorageTool", "format", "-t", "cHJvZnJlbGF5LXRlc3RzMQ", *format_args)
        subprocess.run(self._java(*tool, "-c", self._file), check=True, capture_output=True)
        self.start()

    def _settings(self) -> dict[str, Any]:
        controller = address()
        served = ",".join(f"{name}://{where}" for name, where in self.addresses.items())
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "listeners": f"{served},CONTROLLER://{controller}",
            "advertised.listeners": served,
            "listener.security.protocol.map": ",".join(
                ["CONTROLLER:PLAINTEXT", *(f"{name}:{name}" for name in self.addresses)]
            ),
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": self.data,
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "log.cleaner.dedupe.buffer.size": 2 << 20,
            "log.index.size.max.bytes": 1 << 20,
        }

    def _java(self, *args: Any) -> list[Any]:
        quick = ("-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData")
        hosts = f"-Djdk.net.hosts.file={self._directory / 'hosts'}"
        jars = ("-cp", TOOLS / "kafka" / "*")
        return ["java", *quick, hosts, "-Djava.net.preferIPv4Stack=true", *jars, *args]

    def start(self) -> None:
        log = self._directory / "log"

        def serves() -> bool:
            assert self._process.poll() is None, log.read_text()[-5000:]
            return "Kafka Server started" in log.read_text()

        with log.open("w") as output:
            command = self._java("kafka.Kafka", self._file)
            self._process = subprocess.Popen(command, stdout=output, stderr=output)
        try:
            wait_until(serves, "the broker", 4 * PATIENCE)
        except AssertionError:
            self.stop()
            raise

    def stop(self) -> None:
        """As in a crash."""
        self._process.kill()
        self._process.wait()


def edge(broker: str, **keys: Any) -> Config:
    """From OTLP to Kafka. `keys` are the exporter's."""
    return {"exporters": {"kafka": {"brokers": [broker], "retry_on_failure": QUICK_RETRY, **keys}}}


def gateway(
    broker: str, sink: GrpcSink | HttpSink, receiver: Config | None = None, **keys: Any
) -> Config:
    """From Kafka to the sink. `keys` go to `forwarding`."""
    kafka = {"brokers": [broker], **(receiver or {})}
    return {"receivers": {"kafka": kafka}, **forwarding(sink, **keys)}


def committed(broker: str, partitions: int = 1) -> int:
    """How many of the default topic's records the default group has committed."""
    return sum(offset or 0 for offset in rdkafka.committed(broker, GROUP, TOPIC, partitions))
