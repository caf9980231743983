# Reads what kafka-edge.yaml writes, adds up each service's replicas, and forwards the sums to
# Pyroscope under each tenant's header. It needs no disk, since Kafka keeps what Pyroscope has not
# taken. Run as many as you need.
extensions:
  headers_setter:
    headers:
      - {action: upsert, key: X-Scope-OrgID, from_context: X-Scope-OrgID}

receivers:
  kafka:
    brokers: ["${env:KAFKA_BROKER:-localhost:9092}"]
    group_id: profrelay

processors:
  aggregate:

exporters:
  otlp_http/pyroscope:
    endpoint: ${env:PYROSCOPE_URL:-http://localhost:4040}
    backend: pyroscope
    auth: {authenticator: headers_setter}

service:
  extensions: [headers_setter]
  pipelines:
    profiles:
      receivers: [kafka]
      processors: [aggregate]
      exporters: [otlp_http/pyroscope]
