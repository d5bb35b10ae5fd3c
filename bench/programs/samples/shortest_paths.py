import networkx as nx

graph = nx.karate_club_graph()
print(nx.shortest_path(graph, 0, 33))
print(sorted(nx.pagerank(graph).items(), key=lambda item: -item[1])[0][0])
print([len(group) for group in nx.community.greedy_modularity_communities(graph)])
