# Replicas that shape profiles for the backend and hold its credentials. A replica answers only
# when the backend has, so it holds nothing that its sender has let go of, and may end at any time.
apiVersion: v1
kind: ConfigMap
metadata: {name: profrelay-gateway, namespace: profrelay}
data:
  config.yaml: |
    extensions:
      health_check: {endpoint: ":13133"}
    receivers:
      otlp:
        protocols:
          grpc:
            endpoint: ":4317"
            # Senders behind a load balancer then come to use new replicas too.
            keepalive: {server_parameters: {max_connection_age: 5m}}
          http: {endpoint: ":4318"}
    processors:
      memory_limiter: {limit_percentage: 75}
    exporters:
      otlp_http:
        endpoint: http://pyroscope.pyroscope.svc:4040
        backend: pyroscope
        timeout: 10s
        sending_queue: {enabled: false}
        # Briefly, since the sender waits. After that it tries again itself.
        retry_on_failure: {initial_interval: 500ms, max_elapsed_time: 3s}
    service:
      extensions: [health_check]
      telemetry:
        logs: {encoding: json}
        metrics: {readers: [{pull: {exporter: {prometheus: {host: 0.0.0.0}}}}]}
      pipelines:
        profiles: {receivers: [otlp], processors: [memory_limiter], exporters: [otlp_http]}
---
# Headless, so that the name has every ready replica's address and senders take them in turn.
apiVersion: v1
kind: Service
metadata: {name: profrelay-gateway, namespace: profrelay}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: profrelay-gateway}
  ports:
    - {name: otlp-grpc, port: 4317, appProtocol: grpc}
    - {name: otlp-http, port: 4318, appProtocol: http}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: profrelay-gateway, namespace: profrelay}
spec:
  # The autoscaler sets the number of replicas.
  selector:
    matchLabels: {app.kubernetes.io/name: profrelay-gateway}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: profrelay-gateway}
    spec:
      automountServiceAccountToken: false
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: profrelay-gateway}
      containers:
        - name: profrelay
          image: profrelay:local
          args: [--config, /etc/profrelay/config.yaml]
          env:
            - {name: PROFRELAY_SHUTDOWN_TIMEOUT, value: 25s}
          ports:
            - {name: otlp-grpc, containerPort: 4317}
            - {name: otlp-http, containerPort: 4318}
            - {name: metrics, containerPort: 8888}
            - {name: health, containerPort: 13133}
          startupProbe: {httpGet: {port: health}, periodSeconds: 1, failureThreshold: 60}
          readinessProbe: {httpGet: {port: health}, periodSeconds: 5, timeoutSeconds: 3}
          livenessProbe: {httpGet: {port: health}, periodSeconds: 10, timeoutSeconds: 3}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /etc/profrelay, readOnly: true}
            - {name: cache, mountPath: /var/cache/profrelay}
      volumes:
        - {name: config, configMap: {name: profrelay-gateway}}
        # For the processor `symbolize`, if you add it: its indexes, and the files that it downloads.
        - {name: cache, emptyDir: {sizeLimit: 4Gi}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: profrelay-gateway, namespace: profrelay}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: profrelay-gateway}
  minReplicas: 3
  maxReplicas: 60
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: profrelay-gateway, namespace: profrelay}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: profrelay-gateway}
