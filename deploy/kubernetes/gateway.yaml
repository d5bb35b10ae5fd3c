apiVersion: apps/v1
kind: Deployment
metadata:
  name: glovebox-gateway
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: glovebox-gateway
  template:
    metadata:
      labels:
        app.kubernetes.io/name: glovebox-gateway
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35
      containers:
        - name: gateway
          image: glovebox/runner
          # Put an Ingress or a mesh with TLS in front of the Service.
          args: [gateway, "--listen=:8080", --plaintext]
          env:
            - name: GLOVEBOX_NATS
              valueFrom:
                secretKeyRef: {name: glovebox-nats, key: gateway-url}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: v1
kind: Service
metadata:
  name: glovebox-gateway
spec:
  selector:
    app.kubernetes.io/name: glovebox-gateway
  ports:
    - {name: http, port: 80, targetPort: http}
