# A node has no Docker daemon to read images from, so these profiles use registry references.
apiVersion: v1
kind: ConfigMap
metadata:
  name: glovebox-profiles
data:
  python.yaml: |
    extends: python
    image: registry:registry.example.com/glovebox/python:latest
  python-data.yaml: |
    extends: python-data
    image: registry:registry.example.com/glovebox/python-data:latest
  parse.yaml: |
    extends: parse
    image: registry:registry.example.com/glovebox/parse:latest
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: glovebox-worker
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: glovebox-worker
  template:
    metadata:
      labels:
        app.kubernetes.io/name: glovebox-worker
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35
      containers:
        - name: worker
          image: glovebox/runner
          args:
            - worker
            - --engine=native
            - --profiles=python,python-data,parse
            - --profile-dir=/etc/glovebox/profiles
            - --metrics=:9464
          env:
            - name: GLOVEBOX_NATS
              valueFrom:
                secretKeyRef: {name: glovebox-nats, key: worker-url}
          ports:
            - {name: metrics, containerPort: 9464}
          # The endpoints listen only after the images are unpacked and their containers verified.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
          # The worker derives its slot count from these limits.
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {cpu: "2", memory: 8Gi}
          # Only a privileged pod gets a writable cgroup. Jobs inherit none of these privileges.
          securityContext:
            privileged: true
            runAsUser: 0
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: store, mountPath: /var/lib/glovebox}
            - {name: profiles, mountPath: /etc/glovebox/profiles, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: store, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: profiles, configMap: {name: glovebox-profiles}}
