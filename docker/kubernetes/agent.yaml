# One relay on each node. It adds each pod's names, and queues for the gateway.
# It scrapes the pods of its node that have profiles.grafana.com annotations.
# Profilers send to profrelay-agent.profrelay.svc:4317, which is the agent of their own node.
apiVersion: v1
kind: ServiceAccount
metadata: {name: profrelay-agent, namespace: profrelay}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: profrelay-agent}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: profrelay-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: profrelay-agent}
subjects:
  - {kind: ServiceAccount, name: profrelay-agent, namespace: profrelay}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: profrelay-agent, namespace: profrelay}
data:
  config.yaml: |
    extensions:
      health_check: {endpoint: ":13133"}
      file_storage:
        directory: ${env:STATE_DIRECTORY}/queue
        create_directory: true
        max_size: 1073741824
    receivers:
      otlp:
        protocols:
          grpc: {endpoint: ":4317"}
          http: {endpoint: ":4318"}
        # Pyroscope's SDKs can push to the same ports.
        pyroscope: true
      pprof:
        kubernetes_sd_configs: [{role: pod}]
    processors:
      k8sattributes:
        filter: {node_from_env_var: NODE_NAME}
        pod_association:
          - sources: [{from: resource_attribute, name: container.id}]
          - sources: [{from: resource_attribute, name: k8s.pod.uid}]
          - sources: [{from: connection}]
      enrich:
    exporters:
      otlp_grpc:
        endpoint: dns:///profrelay-gateway.profrelay.svc:4317
        tls: {insecure: true}
        # Longer than the gateway waits for the backend.
        timeout: 15s
        retry_on_failure: {initial_interval: 1s}
        sending_queue: {storage: file_storage, queue_size: 100000}
    service:
      extensions: [health_check, file_storage]
      telemetry:
        logs: {encoding: json}
        metrics: {readers: [{pull: {exporter: {prometheus: {host: 0.0.0.0}}}}]}
      pipelines:
        profiles:
          receivers: [otlp, pprof]
          processors: [k8sattributes, enrich]
          exporters: [otlp_grpc]
---
apiVersion: v1
kind: Service
metadata: {name: profrelay-agent, namespace: profrelay}
spec:
  internalTrafficPolicy: Local
  selector: {app.kubernetes.io/name: profrelay-agent}
  ports:
    - {name: otlp-grpc, port: 4317, appProtocol: grpc}
    - {name: otlp-http, port: 4318, appProtocol: http}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: profrelay-agent, namespace: profrelay}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: profrelay-agent}
  updateStrategy:
    # The new agent is ready before the old one stops.
    rollingUpdate: {maxSurge: 10%, maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: profrelay-agent}
    spec:
      serviceAccountName: profrelay-agent
      tolerations:
        - {operator: Exists}
      containers:
        - name: profrelay
          image: profrelay:local
          args: [--config, /etc/profrelay/config.yaml]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          ports:
            - {name: otlp-grpc, containerPort: 4317}
            - {name: otlp-http, containerPort: 4318}
            - {name: metrics, containerPort: 8888}
            - {name: health, containerPort: 13133}
          startupProbe: {httpGet: {port: health}, periodSeconds: 1, failureThreshold: 60}
          readinessProbe: {httpGet: {port: health}, periodSeconds: 5, timeoutSeconds: 3}
          livenessProbe: {httpGet: {port: health}, periodSeconds: 10, timeoutSeconds: 3}
          lifecycle:
            # Until the node's proxy has turned to the new agent.
            preStop: {sleep: {seconds: 5}}
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {cpu: "1", memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /etc/profrelay, readOnly: true}
            - {name: state, mountPath: /var/lib/profrelay}
            - {name: cache, mountPath: /var/cache/profrelay}
      volumes:
        - {name: config, configMap: {name: profrelay-agent}}
        # The queue outlives a restart of the container, but not the pod.
        - {name: state, emptyDir: {sizeLimit: 2Gi}}
        # For the processor `symbolize`, if you add it: its indexes, and the files that it downloads.
        - {name: cache, emptyDir: {sizeLimit: 4Gi}}
