# The configuration that profrelay.service starts with. It logs each request and forwards nothing.
# To forward, give otlp_grpc its endpoint and add it to the pipeline's exporters. Then run
# `systemctl reload profrelay`. `profrelay components --keys` lists every key.
extensions:
  health_check:
  status_page: # http://localhost:55679
  file_storage:
    directory: ${env:STATE_DIRECTORY:-./state}/queue
    create_directory: true

receivers:
  otlp:
    protocols:
      # If profrelay.socket is enabled, systemd opens these ports, and that unit says on which interface.
      grpc: {endpoint: "localhost:4317"}
      http: {endpoint: "localhost:4318"}
    pyroscope: true # Pyroscope's SDKs can push to the same ports.

processors:
  enrich:

exporters:
  debug:
  otlp_grpc:
    endpoint: backend.example.com:4317
    tls: {insecure: false}
    backend: generic # or devfiler, pyroscope, parca
    sending_queue: {storage: file_storage, queue_size: 100000}

service:
  extensions: [health_check, status_page, file_storage]
  telemetry:
    logs: {disable_caller: true}
  pipelines:
    profiles:
      receivers: [otlp]
      processors: [enrich]
      exporters: [debug]
