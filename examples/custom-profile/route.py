"""Finds the shortest route, with igraph, which only the graphs profile installs."""

import igraph  # type: ignore[import]

edges = [("depot", "bridge", 3), ("bridge", "market", 4), ("depot", "market", 9)]
roads = igraph.Graph.TupleList(edges, weights=True)
stops = roads.vs[roads.get_shortest_path("depot", "market", weights="weight")]["name"]
distance = roads.distances("depot", "market", weights="weight")[0][0]
print(f"{' -> '.join(stops)}: {distance:g} km")
