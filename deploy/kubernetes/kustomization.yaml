# Validated against the Kubernetes and KEDA schemas. Not run on a cluster.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: glovebox
resources:
  - namespace.yaml
  - worker.yaml
  - gateway.yaml
  - scaling.yaml
images:
  - name: glovebox/runner
    newName: registry.example.com/glovebox/runner
