# Runs beside the profilers, and writes their profiles to Kafka. While Kafka is away, they wait on
# disk. kafka-gateway.yaml is the other end.
extensions:
  file_storage:
    directory: ${env:STATE_DIRECTORY:-./state}/queue
    create_directory: true

receivers:
  otlp:
    protocols:
      grpc: {include_metadata: true}
      http: {include_metadata: true}

processors:
  enrich:

exporters:
  kafka:
    brokers: ["${env:KAFKA_BROKER:-localhost:9092}"]
    producer: {compression: zstd}
    include_metadata_keys: [X-Scope-OrgID]
    sending_queue: {storage: file_storage, queue_size: 100000}

service:
  extensions: [file_storage]
  pipelines:
    profiles:
      receivers: [otlp]
      processors: [enrich]
      exporters: [kafka]
