"""One story with a real Kafka broker. tests/kafka has the others, which take longer."""

from support import Answer, GrpcClient, View, corpus, wait_until
from support.environment import DATA
from support.kafka import GROUP, LAG, TOPIC, committed, edge, gateway
from support.rdkafka import committed as committed_offsets
from support.setups import numbered

UNAVAILABLE = 14


def test_a_killed_consumers_successor_delivers_everything(relay, broker, grpc_sink):
    kafka, sink = broker(), grpc_sink()
    has_corpus = corpus.DIRECTORY.is_dir()
    capture = (
        corpus.path(corpus.LARGE) if has_corpus else next(DATA.glob("*wall.pb"))
    ).read_bytes()
    requests = [capture, *(numbered(number) for number in range(200))]
    writer = relay(edge(kafka.address, sending_queue={"wait_for_result": True}))
    with GrpcClient(writer.grpc) as client:
        assert all(client.send(request).ok for request in requests)

    sink.answer = Answer(UNAVAILABLE)
    quick = {"session_timeout": "3s", "heartbeat_interval": "500ms"}
    first = relay(gateway(kafka.address, sink, quick, retry_on_failure={}))
    wait_until(lambda: first.metric("otelcol_exporter_queue_size") == first.metric(LAG) > 200)
    records = first.metric(LAG)
    assert records > 203 or not has_corpus
    assert committed_offsets(kafka.address, GROUP, TOPIC, 1) == [0]
    first.kill()

    sink = grpc_sink()  # The first may still be reading the killed consumer's requests.
    relay(gateway(kafka.address, sink, quick))
    wait_until(lambda: committed(kafka.address) == records)
    assert sink.view().weights() == View(*requests).weights()
