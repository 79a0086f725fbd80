"""Other libraries' graphs, in and out."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from graphfill import Clusterer, ColumnMean, Graph, InputError

CLIQUES = nx.ring_of_cliques(2, 8)
RATINGS = pd.DataFrame({"user_id": [1, 1, 2], "movie_id": [1, 2, 1], "rating": [5, -2, 0]})
TABLES = {
    "user": pd.DataFrame({"id": [1, 2, 3], "age": [10.0, None, 30]}),
    "movie": pd.DataFrame({"id": [2, 1], "genre": ["drama", "horror"]}),
}


@pytest.fixture
def pyg():
    return pytest.importorskip("torch_geometric.data")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("library", ["networkx", "igraph", "torch_geometric.utils"])
def test_fit_takes_another_librarys_graph(library):
    module = pytest.importorskip(library)
    peer = CLIQUES if module is nx else getattr(module, "Graph", module).from_networkx(CLIQUES)
    model = Clusterer(n_clusters=2).fit(peer)
    assert model.labels_.tolist() in ([0] * 8 + [1] * 8, [1] * 8 + [0] * 8)
    assert model.predict(peer).tolist() == model.labels_.tolist()


def test_adj_t_an_ogb_shaped_y_and_edge_attr(pyg, torch):
    weights = torch.tensor([[0.0, 2, 0], [0, 0, 3], [0, 0, 0]])
    x, y = torch.tensor([[1.0], [torch.nan], [3]]), torch.tensor([[0], [1], [1]])
    data = pyg.Data(x=x, y=y, adj_t=weights.T.to_sparse())
    graph = Graph.from_pyg(data)
    assert (graph.relations["edges"].toarray().tolist(), graph.labels.tolist()) == (
        weights.tolist(),
        [0, 1, 1],
    )
    assert ColumnMean().fit_transform(data).ravel().tolist() == [1, 2, 3]
    listed = pyg.Data(x=x, edge_index=weights.nonzero().T, edge_attr=torch.tensor([2.0, 3]))
    assert Graph.from_pyg(listed).relations["edges"].toarray().tolist() == weights.tolist()
    listed.edge_attr = torch.tensor([[2.0], [-3]])
    assert Graph.from_pyg(listed).edge_values["edges"]["edge_attr_0"].tolist() == [2, -3]


def test_hetero_data(pyg, torch):
    data = pyg.HeteroData()
    data["user"].x, data["user"].y = torch.tensor([[1.5], [9.0], [3.5]]), torch.tensor([0, 1, 0])
    data["item"].num_nodes = 2
    data["user", "buys", "item"].edge_index = torch.tensor([[0, 2], [0, 1]])
    data["item", "rev_buys", "user"].edge_index = torch.tensor([[0, 1], [0, 2]])
    graph = Graph.from_pyg(data, {"user": torch.tensor([True, False, True])})
    assert (graph.relation_names, graph.labels.tolist()) == (["buys"], [0, 1, 0, None, None])
    assert np.array(graph.relations["buys"].nonzero()).tolist() == [[0, 2], [3, 4]]
    assert ColumnMean().fit_transform(graph)["user"]["x_0"].tolist() == [1.5, 2.5, 3.5]
    back = graph.to_pyg()
    assert back.validate()
    assert (back["user"].y.tolist(), back["item"].num_nodes, "y" in back["item"]) == ([0, 1, 0], 2, False)
    assert back["user", "buys", "item"].edge_index.tolist() == [[0, 2], [0, 1]]


def test_a_data_comes_back_with_its_direction_and_the_results(pyg, torch):
    data = pyg.Data(x=torch.tensor([[1.0], [2], [3]]), edge_index=torch.tensor([[0, 2], [1, 1]]))
    data.edge_weight = torch.tensor([2.0, 5])
    back = Graph.from_pyg(data, [True, False, True]).to_pyg(cluster=[0, 0, 1])
    assert (back.edge_index.tolist(), back.edge_weight.tolist()) == ([[0, 2], [1, 1]], [2, 5])
    assert (back.x.ravel().tolist(), back.observed.tolist()) == ([1, 0, 3], [True, False, True])
    assert back.cluster.tolist() == [0, 0, 1]
    assert Graph.from_frames([(0, 1), (1, 2)]).to_pyg().is_undirected()
    with pytest.raises(InputError, match="each of the 3 nodes"):
        Graph.from_pyg(data).to_pyg(cluster=[0, 1])


def test_each_type_goes_to_pyg_with_its_own_columns(pyg):
    data = Graph.from_frames(RATINGS, TABLES).to_pyg()
    assert (data["user"].x.shape, data["movie"].x.shape) == ((3, 1), (2, 2))
    store = data["user", "edges", "movie"]
    assert (store.edge_index.tolist(), store.rating.tolist()) == ([[0, 0, 1], [0, 1, 1]], [-2, 5, 0])


@pytest.mark.parametrize("peer", [nx.karate_club_graph(), nx.gn_graph(9, seed=0), nx.grid_2d_graph(2, 3)])
def test_networkx_there_and_back(peer):
    back = Graph.from_networkx(peer).to_networkx()
    assert (type(back), dict(back.nodes), dict(back.adj)) == (type(peer), dict(peer.nodes), dict(peer.adj))


def test_types_relations_and_results_go_to_networkx():
    graph = Graph.from_frames(RATINGS.assign(type=["saw", "saw", "owns"]), TABLES)
    peer = graph.to_networkx(ColumnMean().fit_transform(graph), cluster=[0, 1, 0, 0, 1])
    assert peer.nodes["user", 2] == {"id": 2, "age": 20, "node_type": "user", "cluster": 1}
    assert list(peer["user", 1]["movie", 2].values()) == [{"rating": -2, "relation": "saw"}]
    assert peer.number_of_edges() == 3


def test_added_nodes_stay_out_of_exports():
    graph = Graph.from_table(pd.DataFrame({"id": list("abc"), "street": list("xxy")}), link_by="street")
    assert list(graph.to_networkx()) == list("abc")


@pytest.mark.parametrize("spell", [int, str])
def test_the_numbers_of_edges_reach_networkx_exactly(spell):
    stamps = [1_700_000_001, 1_700_000_002, 1_700_000_004]
    edges = pd.DataFrame(
        {"source": list("abc"), "target": list("bca"), "weight": [0.1, 2, 3], "sent": map(spell, stamps)}
    )
    peer = Graph.from_frames(edges).to_networkx()
    assert [cells["sent"] for _, _, cells in peer.edges(data=True)] == stamps
    assert peer["a"]["b"]["weight"] == 0.1


def test_to_hetero_takes_the_names_of_tables_and_keys(pyg, torch):
    from torch_geometric import nn, transforms

    people = pd.DataFrame({"id": range(6), "team_id": [1, 2] * 3, "age": range(30, 36)})
    tables = {"hr.people": people, "teams": pd.DataFrame({"id": [1, 2], "floor": [3, 9]})}
    data = transforms.ToUndirected()(Graph.from_tables(tables).to_pyg())
    assert ("hr_people", "hr_people_team_id", "teams") in data.edge_types
    model = nn.to_hetero(nn.GraphSAGE(-1, 4, num_layers=1), data.metadata())
    assert model(data.x_dict, data.edge_index_dict)["teams"].shape == (2, 4)
