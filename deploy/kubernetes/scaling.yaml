# Each profile has a consumer with the same name. KEDA counts its pending and
# running jobs, and scales for the profile that needs the most workers.
# The gateway submits every accepted call at once, so the counts include all tenants' backlogs.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: glovebox-worker
spec:
  scaleTargetRef:
    name: glovebox-worker
  # Workers create the consumers that the triggers read, and the gateway refuses
  # calls for a profile with no worker, so at least one must run.
  minReplicaCount: 1
  maxReplicaCount: 20
  triggers:
    - type: nats-jetstream
      metadata: &backlog
        natsServerMonitoringEndpoint: nats-headless.nats.svc.cluster.local:8222
        account: GLOVEBOX
        stream: GLOVEBOX_JOBS
        consumer: python
        lagThreshold: "8" # Jobs per worker.
    - type: nats-jetstream
      metadata:
        <<: *backlog
        consumer: python-data
    - type: nats-jetstream
      metadata:
        <<: *backlog
        consumer: parse
