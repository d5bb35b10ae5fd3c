extends: python
description: Python with igraph
context: graphs # The directory that contains the Dockerfile. The image is glovebox/graphs.
detect: '\b(import|from) igraph\b' # "glovebox run" selects this profile for a file that matches.
python:
  preload: [igraph]
limits:
  timeout: 2m
  memory: 1GiB
