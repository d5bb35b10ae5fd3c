# NATS, workers and the gateway on one Linux host. Run ./setup first.
# Every service listens on the host's loopback only, so no password crosses a network.

x-service: &service
  network_mode: host
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges]

services:
  nats:
    <<: *service
    image: ${NATS_IMAGE:-nats:2.15}
    command: [--config, /etc/nats/glovebox.conf, --port, "${NATS_PORT:-4222}"]
    environment:
      WORKER_PASSWORD: ${WORKER_PASSWORD:?run ./setup}
      GATEWAY_PASSWORD: ${GATEWAY_PASSWORD:?run ./setup}
    volumes:
      - ./nats.conf:/etc/nats/glovebox.conf:ro
      - nats:/data

  worker:
    <<: *service
    image: glovebox/runner
    command: [worker, --engine, docker]
    # The gateway creates the queue. A worker that starts before then exits, and is restarted.
    depends_on: [gateway]
    stop_grace_period: 35s
    environment:
      GLOVEBOX_NATS: nats://worker:${WORKER_PASSWORD}@127.0.0.1:${NATS_PORT:-4222}
      GLOVEBOX_PROFILES: ${PROFILES:-}
    # The worker verifies each container from the host, through /proc and its cgroup.
    # On cgroup v2, also set "cgroup: host"; ./setup does so in compose.override.yaml.
    pid: host
    group_add: ["${DOCKER_GID:?run ./setup}"]
    volumes:
      - /var/run/docker.sock:/var/run/docker.sock
      - /sys/fs/cgroup:/sys/fs/cgroup:ro

  gateway:
    <<: *service
    image: glovebox/runner
    command: [gateway, --listen, "127.0.0.1:${GATEWAY_PORT:-8080}"]
    depends_on: [nats]
    stop_grace_period: 35s
    environment:
      GLOVEBOX_NATS: nats://gateway:${GATEWAY_PASSWORD}@127.0.0.1:${NATS_PORT:-4222}

volumes:
  nats:
