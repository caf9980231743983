# Prometheus's rules for profrelay. docs/monitoring.md says how to load and adapt them.
groups:
  - name: profrelay-process
    rules:
      # A target counts as a relay if it has shown a relay's metric, so the job may have any name.
      - alert: ProfrelayDown
        expr: up == 0 and on (job, instance) max_over_time(profrelay_memory_limit_bytes[1d])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            The relay {{ $labels.instance }} does not answer.
          runbook_url: file:///usr/share/doc/profrelay/troubleshooting.md#profrelaydown

      - alert: ProfrelayReloadFailed
        expr: profrelay_last_reload_failed == 1
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }} could not reload, and still runs its old configuration.
          runbook_url: file:///usr/share/doc/profrelay/troubleshooting.md#profrelayreloadfailed

  - name: profrelay-services
    interval: 1m
    rules:
      # Over all relays, so that a service may move from one to another.
      - record: service_name:profrelay_service_last_received_timestamp_seconds:max
        expr: max by (service_name) (profrelay_service_last_received_timestamp_seconds)

      # The second condition leaves out short jobs: the service has sent in 5 of some 15 minutes.
      - alert: ProfrelayServiceSilent
        expr: |
          time() - max_over_time(service_name:profrelay_service_last_received_timestamp_seconds:max[6h]) > 600
          and
          max_over_time(
            changes(service_name:profrelay_service_last_received_timestamp_seconds:max[15m])[6h:5m]
          ) >= 5
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            The service {{ $labels.service_name }} has sent no profile for
            {{ $value | humanizeDuration }}.
          runbook_url: file:///usr/share/doc/profrelay/troubleshooting.md#profrelayservicesilent

  - name: profrelay-receivers
    rules:
      - alert: ProfrelayRefusingRequests
        expr: sum without (transport) (rate(profrelay_refusals_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            The receiver {{ $labels.receiver }} of {{ $labels.instance }} keeps refusing requests as
            {{ $labels.reason }}.
          runbook_url: file:///usr/share/doc/profrelay/troubleshooting.md#profrelayrefusingrequests

      - alert: ProfrelayFilesUnreadable
        expr: increase(profrelay_files_total{outcome="unreadable"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            The receiver {{ $labels.receiver }} of {{ $labels.instance }} has found a file that it
            cannot read.
          runbook_url: file:///usr/share/doc/profrelay/troubleshooting.md#profrelayfilesunreadable

      - alert: ProfrelayTargetDown
        expr: profrelay_scrape_up == 0 unless ignoring (reason) profrelay_scrape_left_out
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }} cannot scrape {{ $labels.target }}.
          runbook_url: file:///usr/share/doc/profrelay/troubleshooting.md#profrelaytargetdown

      - alert: ProfrelayTargetsLeftOut
        expr: sum without (target) (profrelay_scrape_left_out) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }} leaves out {{ $value }} scrape targets, for the reason
            {{ $labels.reason }}.
          runbook_url: file:///usr/share/doc/profrelay/troubleshooting.md#profrelaytargetsleftout

      - alert: ProfrelayDiscoveryFailing
        expr: profrelay_discovery_failing_sources > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            The receiver {{ $labels.receiver }} of {{ $labels.instance }} cannot refresh its targets
            by {{ $labels.mechanism }}.
          runbook_url: file:///usr/share/doc/profrelay/troubleshooting.md#profrelaydiscoveryfailing

      - alert: ProfrelayKubernetesWatchDown
        expr: profrelay_k8s_watching == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }} cannot watch the pods, so it knows no new ones.
          runbook_url: file:///usr/share/doc/profrelay/troubleshooting.md#profrelaykuberneteswatchdown

      # Records say little without their rate, so this compares the lag with five minutes' work.
      - alert: ProfrelayKafkaLagging
        expr: |
          sum without (partition) (otelcol_kafka_receiver_offset_lag)
          > 300 * sum without (outcome) (rate(profrelay_kafka_records_total{outcome!="retried"}[10m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            The receiver {{ $labels.receiver }} of {{ $labels.instance }} is {{ $value }} records
            behind in the topic {{ $labels.topic }}.
          runbook_url: file:///usr/share/doc/profrelay/troubleshooting.md#profrelaykafkalagging

      # A receiver that cannot connect has no lag. One lost broker of several does not stop it.
      - alert: ProfrelayKafkaUnreachable
        expr: |
          increase(profrelay_kafka_errors_total[5m]) > 0
          unless sum without (topic, outcome) (increase(profrelay_kafka_records_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            The receiver {{ $labels.receiver }} of {{ $labels.instance }} has errors with Kafka, and
            reads nothing.
          runbook_url: file:///usr/share/doc/profrelay/troubleshooting.md#profrelaykafkaunreachable

      - alert: ProfrelayKafkaRecordsSkipped
        expr: increase(profrelay_kafka_records_total{outcome="skipped"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            The receiver {{ $labels.receiver }} of {{ $labels.instance }} has skipped records of the
            topic {{ $labels.topic }}.
          runbook_url: file:///usr/share/doc/profrelay/troubleshooting.md#profrelaykafkarecordsskipped

  - name: profrelay-aggregate
    rules:
      - alert: ProfrelayAggregateDropped
        expr: |
          increase(profrelay_aggregate_dropped_samples_total[15m]) > 0
          or increase(profrelay_aggregate_damaged_records_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: >-
            The processor {{ $labels.processor }} of {{ $labels.instance }} has lost data that it
            held.
          runbook_url: file:///usr/share/doc/profrelay/troubleshooting.md#profrelayaggregatedropped

      - alert: ProfrelayAggregateLeavingEarly
        expr: rate(profrelay_aggregate_early_results_total[10m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            The processor {{ $labels.processor }} of {{ $labels.instance }} keeps ending its windows
            early, for lack of {{ $labels.reason }}.
          runbook_url: file:///usr/share/doc/profrelay/troubleshooting.md#profrelayaggregateleavingearly

  - name: profrelay-exporters
    rules:
      # A sender that left without an answer still has its data, and so has Kafka. The second part
      # finds what a new relay dropped before its first scrape.
      - alert: ProfrelayDataDropped
        expr: |
          increase(profrelay_exporter_dropped_items_total{reason!~"sender_left|returned"}[15m]) > 0
          or (
            profrelay_exporter_dropped_items_total{reason!~"sender_left|returned"} > 0
            and on (job, instance) {__name__=~"otelcol_process_uptime(_seconds)?(_total)?"} < 900
          )
        labels: {severity: critical}
        annotations:
          summary: >-
            The exporter {{ $labels.exporter }} of {{ $labels.instance }} has dropped
            {{ $labels.data_type }}, for the reason {{ $labels.reason }}.
          runbook_url: file:///usr/share/doc/profrelay/troubleshooting.md#profrelaydatadropped

      - alert: ProfrelayDataRejected
        expr: increase(profrelay_exporter_rejected_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            The backend of the exporter {{ $labels.exporter }} of {{ $labels.instance }} has
            rejected some {{ $labels.data_type }}.
          runbook_url: file:///usr/share/doc/profrelay/troubleshooting.md#profrelaydatarejected

      # It fires before the 5 minutes after which a queue in memory gives a request up.
      - alert: ProfrelayQueueStalled
        expr: profrelay_exporter_oldest_queued_age_seconds > 120
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: >-
            A request has waited for {{ $value | humanizeDuration }} in the queue of the exporter
            {{ $labels.exporter }} of {{ $labels.instance }}.
          runbook_url: file:///usr/share/doc/profrelay/troubleshooting.md#profrelayqueuestalled

      - alert: ProfrelayExporterPaused
        expr: profrelay_exporter_paused == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            The backend of the exporter {{ $labels.exporter }} of {{ $labels.instance }} refuses or
            throttles it.
          runbook_url: file:///usr/share/doc/profrelay/troubleshooting.md#profrelayexporterpaused

      # One tenant gets at most three quarters of a queue. The last line leaves out real Collectors.
      - alert: ProfrelayQueueNearlyFull
        expr: |
          otelcol_exporter_queue_size / (otelcol_exporter_queue_capacity > 0) > 0.7
          and profrelay_exporter_queued_items
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The queue of the exporter {{ $labels.exporter }} of {{ $labels.instance }} is
            {{ $value | humanizePercentage }} full.
          runbook_url: file:///usr/share/doc/profrelay/troubleshooting.md#profrelayqueuenearlyfull

  - name: profrelay-tls
    rules:
      - alert: ProfrelayCertificateExpiring
        expr: |
          (profrelay_tls_certificate_expiry_timestamp_seconds - time() > 0)
          < profrelay_tls_certificate_notice_seconds
        labels: {severity: warning}
        annotations:
          summary: >-
            The certificate {{ $labels.file }} of {{ $labels.component }} on {{ $labels.instance }}
            expires in {{ $value | humanizeDuration }}.
          runbook_url: file:///usr/share/doc/profrelay/troubleshooting.md#profrelaycertificateexpiring

      - alert: ProfrelayCertificateExpired
        expr: profrelay_tls_certificate_expiry_timestamp_seconds <= time()
        labels: {severity: critical}
        annotations:
          summary: >-
            The certificate {{ $labels.file }} of {{ $labels.component }} on {{ $labels.instance }}
            has expired.
          runbook_url: file:///usr/share/doc/profrelay/troubleshooting.md#profrelaycertificateexpired

      - alert: ProfrelayHandshakesFailing
        expr: rate(profrelay_tls_handshake_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            The TLS handshakes of {{ $labels.component }} on {{ $labels.instance }} keep failing,
            for the reason {{ $labels.reason }}.
          runbook_url: file:///usr/share/doc/profrelay/troubleshooting.md#profrelayhandshakesfailing
