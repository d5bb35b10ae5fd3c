FROM glovebox/python
RUN install-packages python3-igraph
