extends: python
description: CPython's own regression tests
context: image
limits:
  timeout: 15m
  cpu_time: 15m
  cpus: 2
  memory: 2GiB
  pids: 1024
