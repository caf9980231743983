# A relay in the application's own pod. As a native sidecar it is ready before the application
# starts, and stops after it, so that the first and the last profile are both taken.
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: shop}
  template:
    metadata:
      labels: {app.kubernetes.io/name: shop}
    spec:
      initContainers:
        - name: profrelay
          image: profrelay:local
          restartPolicy: Always
          args:
            # Only this pod may send. The health check and the metrics stay on all interfaces.
            - --listen=localhost:4317
            - --service=shop
            # Longer than the gateway waits for the backend.
            - --set=exporters.otlp_grpc/to.timeout=15s
          env:
            - {name: PROFRELAY_TO, value: "grpc://profrelay-gateway.profrelay.svc:4317"}
          startupProbe: {httpGet: {port: 13133}, periodSeconds: 1, failureThreshold: 60}
          livenessProbe: {httpGet: {port: 13133}, periodSeconds: 10, timeoutSeconds: 3}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {cpu: "1", memory: 128Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: profrelay-cache, mountPath: /var/cache/profrelay}
      containers:
        # Stands for your application.
        - name: shop
          image: registry.example.com/shop:1
          env:
            - {name: OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT, value: "http://localhost:4317"}
      volumes:
        # For --symbols, if you add it: its indexes, and the files that it downloads.
        - {name: profrelay-cache, emptyDir: {sizeLimit: 4Gi}}
