apiVersion: v1
kind: Namespace
metadata:
  name: glovebox
  labels:
    # The worker needs a writable cgroup; see securityContext in worker.yaml.
    pod-security.kubernetes.io/enforce: privileged
