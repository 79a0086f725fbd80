"""One small graph, as network tools and textbooks write it. Each file must give that graph and no other."""

import gzip
import json
import warnings
from itertools import zip_longest

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import io as scipy_io
from scipy import sparse

from graphfill import InputError, read
from graphfill.io.formats import ReadRequest, read_tables

NAMES = ["Ann", "Bob", "Cy", "Di", "Ed", "Flo", "Gus", "Hal"]
AGES = [31, 45, 28, 52, 39, 61, 23, 47]
PAIRS = [(0, 1), (0, 2), (1, 2), (1, 3), (2, 3), (3, 4), (4, 5), (4, 6), (5, 6), (5, 7), (6, 7)]
WEIGHTS = [1, 2, 3, 1, 5, 1, 2, 2, 4, 1, 3]
NAMED = [(NAMES[i], NAMES[j]) for i, j in PAIRS]
FROM_0, FROM_1 = list("01234567"), list("12345678")
WEIGHTED = sparse.coo_array((WEIGHTS, np.transpose(PAIRS)), shape=(8, 8)).toarray()
WEIGHTED = WEIGHTED + WEIGHTED.T
TIES = np.sign(WEIGHTED)
FEATURES = np.arange(24).reshape(8, 3) + 0.5
GRAPHML = (
    '<graphml xmlns="http://graphml.graphdrawing.org/xmlns" xmlns:y="http://www.yworks.com/xml/graphml">'
)


def edges(head, line):
    """A `line` per edge: a and b are its ends' names, i and j their numbers from 0, I and J from 1."""
    return head + "".join(
        line.format(a=NAMES[i], b=NAMES[j], i=i, j=j, I=i + 1, J=j + 1, w=weight, row=row) + "\n"
        for row, ((i, j), weight) in enumerate(zip(PAIRS, WEIGHTS, strict=True), 1)
    )


def nodes(head, line):
    return head + "".join(line.format(a=a, i=i, I=i + 1, age=AGES[i]) + "\n" for i, a in enumerate(NAMES))


def matrix(head, start, mark, values=TIES, spell=str):
    rows = (start.format(a=NAMES[i], I=i + 1) + mark.join(map(spell, row)) for i, row in enumerate(values))
    return head + "\n".join(rows) + "\n"


def neighbours(first, mark, ids=NAMES, ties=TIES, width=0):
    lists = [[ids[j] for j in np.flatnonzero(row)] for row in ties]
    lines = [ids[i] + first + mark.join(x + [""] * (width - len(x))) for i, x in enumerate(lists)]
    return "\n".join(lines) + "\n"


def workbook(**sheets):
    def write(path):
        book = openpyxl.Workbook(write_only=True)
        for title, rows in sheets.items():
            page = book.create_sheet(title)
            for row in rows:
                page.append(list(row))
        book.save(path)

    return write


@pytest.fixture
def opened(tmp_path):
    """Read files that are given as text, bytes, JSON or a function that writes them.

    The first one, or its folder, is the graph, and those outside that folder are node tables.
    """

    def opened(files, **options):
        for name, content in files.items():
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if callable(content):
                with warnings.catch_warnings(action="ignore"):
                    content(path)
            else:
                content = content if isinstance(content, str | bytes) else json.dumps(content)
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        graph, *tables = dict.fromkeys(tmp_path / name.split("/")[0] for name in files)
        return read(graph, tables or None, **options)

    return opened


@pytest.fixture
def check(links):
    def check(graph, ids, weighted=False):
        assert sorted(map(str, graph.ids)) == sorted(ids)
        pairs = (tuple(sorted((ids[i], ids[j]))) for i, j in PAIRS)
        assert links(graph) == dict(zip(pairs, WEIGHTS if weighted else [1] * 11, strict=True))

    return check


def modelled(graph):
    return {field.name: field.kind for field in graph.encoding.fields}


def networkx_graph():
    graph = nx.Graph()
    graph.add_nodes_from((name, {"age": AGES[i]} if i < 6 else {}) for i, name in enumerate(NAMES))
    graph.add_weighted_edges_from((*pair, weight) for pair, weight in zip(NAMED, WEIGHTS, strict=True))
    return graph


PEER, FRAME = networkx_graph(), pd.DataFrame(NAMED, columns=["source", "target"])
TOP = ",".join(NAMES) + "\n"
EDGES, NODES = edges("source,target\n", "{a},{b}"), nodes("id,age\n", "{a},{age}")
BOTH_WAYS = [np.concatenate([FRAME[a], FRAME[b]]) for a, b in (("source", "target"), ("target", "source"))]
# A file's name, then its content, the nodes' ids and whether it has the weights.
GRAPHS = {
    "r.csv": (edges('"","V1","V2"\n', '"{row}",{I},{J}'), FROM_1, False),
    "r_table.txt": (edges("from to weight\n", "{row} {a} {b} {w}"), NAMES, True),
    "pandas_index.csv": (pd.DataFrame(PAIRS).to_csv(), FROM_0, False),
    "pandas_header.csv": (pd.DataFrame(NAMED).to_csv(index=False), NAMES, False),
    "pandas.xlsx": (pd.DataFrame(NAMED).to_excel, NAMES, False),
    "numpy_header.txt": (edges("# source target weight\n", "{i} {j} {w}"), FROM_0, True),
    "netzschleuder.csv": (edges("# source, target, weight\n", "{i},{j},{w}"), FROM_0, True),
    "movielens.dat": (edges("", "{I}::{J}"), FROM_1, False),
    "igraph.ncol": (edges("", "{a} {b} {w}"), NAMES, True),
    "string.tsv": (edges("#node1\tnode2\tfusion\tcombined_score\n", "{a}\t{b}\t0\t{w}"), NAMES, True),
    "counts.txt": (edges("8 11\n", "{i} {j}"), FROM_0, False),
    "counts_apart.txt": (edges("8\n11\n", "{i} {j}"), FROM_0, False),
    "no_banner.mtx": (edges("% by hand\n8 8 11\n", "{I} {J}"), FROM_1, False),
    "out.konect": (edges("% sym positive\n% 11 8 8\n", "{I} {J} {w} "), FROM_1, True),
    "repository.edges": (edges("%sym unweighted\n", "{I},{J}"), FROM_1, False),
    "renamed.xlsx": (EDGES, NAMES, False),
    "cytoscape.sif": (edges("", "{a}\tinteracts with\t{b}"), NAMES, False),
    "networkx.adjlist": (lambda path: nx.write_adjlist(PEER, path), NAMES, False),
    "networkx_lists.txt": (lambda path: nx.write_adjlist(PEER, path), NAMES, False),
    "networkx_multiline.txt": (lambda path: nx.write_multiline_adjlist(PEER, path), NAMES, True),
    "colon_lists.txt": (neighbours(": ", ", "), NAMES, False),
    "bare_matrix.txt": (lambda path: np.savetxt(path, WEIGHTED), FROM_1, True),
    "matrix.adj": (matrix("", "", " "), FROM_1, False),
    "ascii.mat": (matrix("", "", " "), FROM_1, False),
    "pandas_matrix.csv": (pd.DataFrame(WEIGHTED).to_csv(), FROM_0, True),
    "pandas_matrix.xlsx": (nx.to_pandas_adjacency(PEER).to_excel, NAMES, True),
    "top_names.csv": (matrix(TOP, "", ","), NAMES, False),
    "numbered_top.csv": (
        matrix(",".join(f"node{number}" for number in FROM_1) + "\n", "", ","),
        [f"node{number}" for number in FROM_1],
        False,
    ),
    "left_names.csv": (matrix("", "{a},", ","), NAMES, False),
    "corner.csv": (matrix("id," + TOP, "{a},", ","), NAMES, False),
    "ticks.csv": (matrix("," + TOP, "{a},", ",", spell=lambda tie: "x" * tie), NAMES, False),
    "gephi_matrix.csv": (matrix(";" + TOP.replace(",", ";"), "{a};", ";", WEIGHTED * 1.0), NAMES, True),
    "r_matrix.txt": (matrix('"' + '" "'.join(NAMES) + '"\n', '"{a}" ', " "), NAMES, False),
    "r_unnamed.csv": (matrix(nodes('""', ',"V{I}"').replace("\n", "") + "\n", '"{I}",', ","), FROM_1, False),
    "shouted.csv": (matrix("," + TOP.upper(), "{a},", ",", WEIGHTED), NAMES, True),
    "initials.csv": (matrix(",A,B,C,D,E,F,G,H\n", "{a},", ",", WEIGHTED), NAMES, True),
    "pivot.csv": (FRAME.assign(w=WEIGHTS).pivot_table("w", "source", "target").to_csv(), NAMES, True),
    "titled.csv": (edges("Our club,\n,\n", "{I},{J}"), FROM_1, False),
    "grouped.csv": (edges("Pair,,Values,\nman,pal,weight,since\n", "{a},{b},{w},200{w}"), NAMES, True),
    "crosstab.csv": (pd.crosstab(FRAME["source"], FRAME["target"]).to_csv(), NAMES, False),
    "margins.csv": (pd.crosstab(*BOTH_WAYS, margins=True).to_csv(), NAMES, False),
    "indented.xlsx": (
        workbook(
            S=[["Who likes whom"], [None, None, *NAMES], *([None, NAMES[i], *TIES[i]] for i in range(8))]
        ),
        NAMES,
        False,
    ),
    "networkx.net": (lambda path: nx.write_pajek(PEER, path), FROM_1, True),
    "unlisted.net": (edges("*vertices 8\n*arcs\n*edges\n", "{I} {J}"), FROM_1, False),
    "from_zero.net": (nodes("*Vertices 8\n", '{i} "{a}"') + edges("*Edges 11\n", "{i} {j}"), FROM_0, False),
    "by_label.net": (nodes("*Vertices 8\n", "{I} {a}") + edges("*Arcs\n", "{a} {b} {w}"), FROM_1, True),
    "pajek.mat": (nodes("*Vertices 8\n", '{I} "{a}"') + matrix("*Matrix\n", "", " ", WEIGHTED), FROM_1, True),
    "gephi.gml": (
        nodes("graph\n[\nCreator Gephi\n", 'node [ id n{i}-x label "{a}\n\nB" birth.year 19{age} ]')
        + edges("", "edge [ id {row} source n{i}-x target n{j}-x value {w}.0 cost -Inf ]")
        + "]",
        [f"n{i}-x" for i in range(8)],
        True,
    ),
    "igraph.graphmlz": (gzip.compress("".join(nx.generate_graphml(PEER)).encode()), NAMES, True),
    "networkx_adjacency.json": (nx.adjacency_data(PEER), NAMES, True),
    "networkx.cyjs": (nx.cytoscape_data(PEER), NAMES, True),
    "tuples.json": (
        {"nodes": list(PEER.nodes(data=True)), "edges": list(PEER.edges(data=True))},
        NAMES,
        True,
    ),
    "columns.json": (FRAME.to_dict("list"), NAMES, False),
    "index.json": (FRAME.to_json(orient="index"), NAMES, False),
    "r.json": ({"nodes": {"id": NAMES}, "edges": FRAME.to_dict("list")}, NAMES, False),
    "jgf.json": (
        {"graphs": [{"nodes": {x: {} for x in NAMES}, "edges": FRAME.to_dict("records")}]},
        NAMES,
        False,
    ),
    "matrix.json": (WEIGHTED.tolist(), FROM_1, True),
    "lists.json": ([np.flatnonzero(row).tolist() for row in TIES], FROM_0, False),
    "kumu.json": (
        {"elements": [{"label": x} for x in NAMES], "connections": [{"from": a, "to": b} for a, b in NAMED]},
        NAMES,
        False,
    ),
    "positions.json": (
        {
            "nodes": [{"id": x} for x in FROM_1],
            "links": [{"source": i, "target": j, "value": int(WEIGHTED[i, j])} for i, j in PAIRS],
        },
        FROM_1,
        True,
    ),
    "pairs.npy": (lambda path: np.save(path, np.c_[PAIRS, WEIGHTS]), FROM_0, True),
    "ends.npz": (
        lambda path: np.savez(path, src=np.array(PAIRS)[:, 0], dst=np.array(PAIRS)[:, 1]),
        FROM_0,
        False,
    ),
    "pyg.npz": (lambda path: np.savez(path, edge_index=np.transpose(PAIRS), edge_attr=WEIGHTS), FROM_0, True),
    "pairs.mat": (lambda path: scipy_io.savemat(path, {"edges": np.array(PAIRS) + 1}), FROM_1, False),
    "struct.mat": (lambda path: scipy_io.savemat(path, {"Problem": {"A": WEIGHTED, "id": 3}}), FROM_1, True),
    "blank_nodes.xlsx": (workbook(Edges=NAMED, Nodes=[]), NAMES, False),
    "units.csv": (matrix("," + TOP + "unit" + ",0/1" * 8 + "\n", "{a},", ","), NAMES, False),
    "index_name.csv": (matrix("to," + TOP + "from" + "," * 8 + "\n", "{a},", ","), NAMES, False),
    "yes.csv": (matrix("," + TOP, "{a},", ",", spell=lambda tie: ("No", "Yes")[tie]), NAMES, False),
    "split.json": (nx.to_pandas_adjacency(PEER).to_json(orient="split"), NAMES, True),
    "header.json": ([["from", "to"], *NAMED], NAMES, False),
    "capitals.json": ({"Nodes": [{"id": x} for x in NAMES], "Edges": FRAME.to_dict("records")}, NAMES, False),
    "turned_counts.txt": (edges("11 8\n", "{I} {J}"), FROM_1, False),
    "worded_counts.txt": (edges("Nodes: 8\nEdges: 11\n", "{I} {J}"), FROM_1, False),
    "types.csv": (edges("source,target\nint,int\n", "{i},{j}"), FROM_0, False),
    "psql.txt": (edges(" source | target\n--------+--------\n", " {a} | {b}") + "(11 rows)\n", NAMES, False),
    "markdown.txt": (edges("| from | to |\n|:--|:--|\n", "| {a} | {b} |"), NAMES, False),
    "unit.csv": (edges("from,to,Tie strength (calls)\n", "{a},{b},{w}"), NAMES, True),
    "interactions.csv": (edges("name,interaction\n", "{a} (pp) {b},pp"), NAMES, False),
    "market.txt": (
        edges("%%MatrixMarket matrix coordinate real general\n8 8 11\n", "{I} {J} {w}"),
        FROM_1,
        True,
    ),
    "sections.txt": (edges("# train\n", "{i} {j}").replace("3 4", "# test\n3 4"), FROM_0, False),
    "by_source.txt": ("".join(f"# {i}\n{i} {j}\n" for i, j in PAIRS), FROM_0, False),
    "r_vectors.csv": (
        'from,to\nAnn,"c(""Bob"", ""Cy"")"\nBob,"c(""Cy"", ""Di"")"\nCy,Di\nDi,Ed\n'
        'Ed,"c(""Flo"", ""Gus"")"\nFlo,"c(Gus, Hal)"\nGus,Hal\nHal,character(0)\n',
        NAMES,
        False,
    ),
    "total.csv": (EDGES + "Total,11\nExported on May 3, 2024\n", NAMES, False),
    "cited.txt": (edges("Source: Census\n", "{a} {b}"), NAMES, False),
    "phrases.csv": (edges("Friends in class 4B,\n", "{a},{b}") + "Page 1 of 1,\n", NAMES, False),
    "qualtrics.csv": (
        edges('Q1,Q2\nYou,Your friend\n{"ImportId":"1"},{"ImportId":"2"}\n', "{a},{b}"),
        NAMES,
        False,
    ),
    "one_section.txt": (edges("# Nodes: 8\n# Edges\n", "{i} {j}").replace("3 4", "#\n3 4"), FROM_0, False),
    "spaced_out.csv": (edges("from,to,,weight,year\n", "{I},{J},,{w},200{w}"), FROM_1, True),
    "notes_first.xlsx": (workbook(About=[["Ours"], ["May"]], Data=[FRAME.columns, *NAMED]), NAMES, False),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_a_file_gives_the_graph(opened, check, name):
    content, ids, weighted = GRAPHS[name]
    check(opened({name: content}), ids, weighted)


# The same, after the options that such a file needs.
TOLD = {
    "gephi_lists.csv": ({"layout": "lists"}, neighbours(";", ";"), NAMES, False),
    "half_lists.txt": ({"layout": "lists"}, neighbours(" ", " ", FROM_1, np.triu(TIES)), FROM_1, False),
    "padded_lists.csv": ({"layout": "lists"}, neighbours(",", ",", width=3), NAMES, False),
    "arrows.txt": ({"source": 1, "target": 3}, edges("", "{i} -> {j}"), FROM_0, False),
    "marked.txt": ({"source": 2, "target": 3}, edges("", "e {I} {J}"), FROM_1, False),
    "melted.csv": (
        {"source": 1, "target": 2},
        pd.DataFrame(np.where(TIES, WEIGHTED, np.nan), NAMES, NAMES)
        .reset_index()
        .melt("index")
        .to_csv(index=False),
        NAMES,
        True,
    ),
}
# Layouts that are not guessed at, and what the message says.
REFUSED = {
    "edge_index.csv": (
        lambda path: np.savetxt(path, np.transpose(PAIRS), "%d", ","),
        r"--source and --target",
    ),
    "tuples.txt": (edges("", "('{a}', '{b}')"), r"printed list"),
    "printed_matrix.txt": (str(TIES), r"printed list"),
    "printed_edges.txt": (str(list(PEER.edges(data=True))), r"printed list"),
    "brackets.txt": (edges("", "[{i}, {j}]"), r"printed list"),
    "sets.txt": (edges("", "{{{i},{j}}}"), r"printed list"),
    "printed_set.txt": (str(set(NAMED)), r"printed list"),
    "merged.xlsx": (
        FRAME.assign(n=WEIGHTS).set_index(["source", "target"]).to_excel,
        r"pivot table.*Repeat it",
    ),
    "flagged_counts.txt": (edges("8 11 0\n", "{I} {J}"), r"starts with '8 11 0'"),
    "degrees.csv": (
        matrix("," + TOP, "{a},", ",") + "Degree,2,3,3,3,3,3,3,2\nSource: ours\n",
        r"row 'Degree' has no column",
    ),
    "headed_lists.csv": ("person,friends\n" + neighbours(",", ","), r"--layout lists"),
    "top_units.csv": (matrix(TOP + "tie," * 7 + "tie\n", "", ","), r"Cannot tell"),
    "full_title.csv": (matrix("who" + ",to" * 8 + "\n," + TOP, "{a},", ",", WEIGHTED), r"Cannot tell"),
    "numbered_twice.csv": (matrix(",," + ",".join(FROM_1) + "\n,," + TOP, "{I},{a},", ","), r"Cannot tell"),
}


@pytest.mark.parametrize("name", TOLD)
def test_a_flag_gives_the_graph(opened, check, name):
    options, content, ids, weighted = TOLD[name]
    check(opened({name: content}, **options), ids, weighted)


@pytest.mark.parametrize("name", REFUSED)
def test_a_rare_layout_is_a_message_and_no_guess(opened, name):
    content, message = REFUSED[name]
    with pytest.raises(InputError, match=message):
        opened({name: content})


def test_a_table_that_lists_friends_is_given_as_both_files(save, check):
    rows = zip(neighbours(",", ";").split(), AGES, strict=True)
    path = save("s.csv", "name,friends,age\n" + "".join(f"{start},{age}\n" for start, age in rows))
    assert read(path).n_edges == 0
    graph = read(path, path, source="name", target="friends")
    check(graph, NAMES)
    assert graph.table.columns.tolist() == ["name", "friends", "age"]


def test_a_two_mode_matrix_of_counts_needs_the_flag(opened):
    files = {"m.csv": "who,chess,choir,rowing\nAnn,3,1,0\nBob,0,2,1\n"}
    assert opened(files).n_edges == 0
    graph = opened(files, layout="matrix")
    assert graph.ids.tolist() == ["Ann", "Bob", "chess", "choir", "rowing"]
    assert graph.adjacency.toarray()[:2, 2:].tolist() == [[3, 1, 0], [0, 2, 1]]


@pytest.mark.parametrize("head", ["", "# source target weight\n", "from to weight\n"])
def test_a_line_may_leave_out_its_weight(opened, links, head):
    graph = opened({"g.txt": head + "1 2\n1 3 0.5\n2 3\n3 4 2.5\n4 5\n"}, weight=3)
    assert links(graph) == {("1", "2"): 1, ("1", "3"): 0.5, ("2", "3"): 1, ("3", "4"): 2.5, ("4", "5"): 1}
    assert "3 with no weight" in graph.summary()


def test_a_node_that_only_the_counts_or_its_own_line_name_is_kept(opened):
    for name, text in (("counts.txt", edges("10 11\n", "{I} {J}")), ("g.sif", edges("Y\nZ\n", "{a} pp {b}"))):
        graph = opened({name: text})
        assert (graph.n_nodes, graph.n_edges) == (10, 11)


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"{i} {i + 1} {i + 2}\n" for i in range(9)),
        "".join(f"Ann {i % 3}th,Bob {i}th\n" for i in range(9)),
        "".join(f"Topic: {i % 3},Topic: {i + 3}\n" for i in range(9)),
        "0 1 1\n1 2 1\n2 3 0\n3 4 1\n4 5 1\n5 6 0\n6 7 1\n7 8 1\n8 9 1\n",
    ],
)
def test_an_edge_list_is_not_taken_for_lists_or_a_matrix(save, text):
    (table,) = read_tables(ReadRequest(save("edges.txt", text), {})).values()
    rows = [line.split("," if "," in line else " ") for line in text.splitlines()]
    assert [list(row.values()) for row in table.cells.to_pylist()] == rows


@pytest.mark.parametrize(
    "text",
    [
        nodes("id,smokes,drives\n", "{a},1,0") + "Ida,0,1\n",
        "who,smokes,drives\n" + "".join(f"p{i},{i % 2},{i // 2 % 2 if i < 25 else ''}\n" for i in range(30)),
        "id,q1,q2,q3\n" + "".join(f"{i},{i % 5 + 1},{i % 3 + 1},{i % 4 + 1}\n" for i in range(1, 30)),
    ],
)
def test_a_table_of_answers_is_not_taken_for_a_graph(save, text):
    (table,) = read_tables(ReadRequest(save("table.csv", text), {})).values()
    assert (table.role, table.names) == (None, text.split()[0].split(","))


def keys(part, **types):
    return "".join(f'<key id="{x}" for="{part}" attr.name="{x}" attr.type="{y}"/>' for x, y in types.items())


def graphml(declared, node):
    links = edges("", '<edge source="{a}" target="{b}"/>')
    return f"{GRAPHML}{declared}<graph>{nodes('', node)}{links}</graph></graphml>"


def spark(folder, *parts, suffix="csv"):
    files = {f"{folder}/part-{at:05}-5c1e8a0e-c000.{suffix}": part for at, part in enumerate(parts)}
    return files | {f"{folder}/_SUCCESS": ""}


HEADER, *ROWS = EDGES.splitlines(keepends=True)
EDGE_ROWS, NODE_ROWS = [FRAME.columns, *NAMED], [("id", "age"), *zip(NAMES, AGES, strict=True)]
# In each of these, the nodes have an age and nothing else.
WITH_AGES = {
    "Gephi": {
        "e.csv": edges("Source,Target,Type,Id,Label,timeset\n", "{a},{b},Undirected,{row},,"),
        "n.csv": nodes("Id,Label,timeset,age\n", "{a},{a},,{age}"),
    },
    "Cytoscape": {
        "e.csv": edges("SUID,interaction,name,selected\n", "9{row},binds to,{a} (binds to) {b},false"),
        "n.csv": nodes("SUID,age,name,selected,shared name\n", "6{i},{age},{a},false,{a}"),
    },
    "Cytoscape's GraphML": {
        "g.graphml": graphml(
            keys("node", SUID="long", age="int"),
            '<node id="{a}"><data key="SUID">7{age}</data><data key="age">{age}</data></node>',
        )
    },
    "GraphML without keys": {"g.graphml": graphml("", '<node id="{a}"><data key="age">{age}</data></node>')},
    "APOC's CSV": {
        "g.csv": nodes("_id,_labels,age,_start,_end,_type\n", "{a},:Person,{age},,,")
        + edges("", ",,,{a},{b},KNOWS")
    },
    "APOC's JSON": {
        "g.json": nodes("", '{{"type":"node","id":"{a}","properties":{{"age":{age}}}}}')
        + edges("", '{{"type":"relationship","id":"{row}","start":{{"id":"{a}"}},"end":{{"id":"{b}"}}}}')
    },
    "NodeXL": {
        "g.xlsx": workbook(
            Edges=[
                (None, None, "Visual Properties"),
                ("Vertex 1", "Vertex 2", "Width", "Dynamic Filter"),
                *NAMED,
            ],
            Vertices=[
                (None, "Visual Properties", "Do Not Edit", None, "Other Columns"),
                ("Vertex", "Size", "ID", "Dynamic Filter", "age"),
                *((name, i / 2, i + 3, None, AGES[i]) for i, name in enumerate(NAMES)),
            ],
            Misc=[("Key", "Value"), ("layout", 2)],
        )
    },
    "a matrix with a further column": {
        "m.csv": nx.to_pandas_adjacency(PEER, weight=None).assign(age=AGES).to_csv()
    },
    "a matrix and a table": {"m.csv": matrix("," + TOP, "{a},", ","), "n.csv": NODES},
    "Pajek and names": {
        "g.net": nodes("*Vertices 8\n", '{I} "{a}"') + edges("*Edges\n", "{I} {J}"),
        "n.csv": NODES,
    },
    "a row of units": {
        "e.csv": EDGES,
        "n.csv": nodes("id,age\n(name),(years)\n", "{a},{age}") + "Source: HR\n",
    },
    "a title and a footer as wide as the table": {
        "e.csv": EDGES,
        "n.csv": nodes("Exported on,2024-05-03\nname,age\n", "{a},{age}") + "Source: Smith, 2020\n",
    },
    "pandas' index": {"e.csv": EDGES, "n.json": pd.DataFrame({"age": AGES}, NAMES).to_json()},
    "pandas' split": {"e.csv": EDGES, "n.json": pd.DataFrame({"age": AGES}, NAMES).to_json(orient="split")},
    "a folder": {"d/edges.txt": edges("", "{a} {b}"), "d/nodes.csv": NODES, "d/README.txt": "Ours"},
    "a folder of longer names": {"d/club-edges.csv": EDGES, "d/club-nodes.csv": NODES},
    "a folder of any names": {"d/knows.csv": EDGES, "d/people.csv": NODES},
    "Neo4j's header files": {
        "d/knows_header.csv": ":START_ID,:END_ID\n",
        "d/knows.csv": edges("", "{a},{b}"),
        "d/people_header.csv": "name:ID,age\n",
        "d/people.csv": nodes("", "{a},{age}"),
    },
    "a sheet beside Nodes": {"g.xlsx": workbook(Sheet1=NAMED, Nodes=NODE_ROWS)},
    "sheets of any names": {"g.xlsx": workbook(People=NODE_ROWS, Knows=EDGE_ROWS)},
    "a sheet with a matrix": {
        "g.xlsx": workbook(
            Likes=[[None, *NAMES], *([NAMES[i], *TIES[i]] for i in range(8))], People=NODE_ROWS
        )
    },
    "Spark": spark("e", HEADER + "".join(ROWS[:5]), "", HEADER, HEADER + "".join(ROWS[5:]))
    | spark("n", NODES),
    "parts with one header": spark("e", HEADER + "".join(ROWS[:5]), "".join(ROWS[5:])) | {"n.csv": NODES},
    "parts without a header": spark("e", ROWS[0], "".join(ROWS[1:])) | {"n.csv": NODES},
    "compressed parts": spark("e", gzip.compress(b""), gzip.compress(EDGES.encode()), suffix="csv.gz")
    | {"n.csv": NODES},
    "parts in JSON": spark(
        "e", *(x.to_json(orient="records", lines=True) for x in (FRAME[:1], FRAME[1:])), suffix="json"
    )
    | {"n.csv": NODES},
    "GraphFrames": spark("d/edges", EDGES) | spark("d/vertices", NODES),
}


@pytest.mark.parametrize("name", WITH_AGES)
def test_an_export_gives_the_attributes_and_no_bookkeeping(opened, check, name):
    graph = opened(WITH_AGES[name])
    check(graph, NAMES)
    ((column, kind),) = modelled(graph).items()
    assert (column.rpartition(".")[2], kind) == ("age", "number")
    table = graph.table if isinstance(graph.table, pd.DataFrame) else next(iter(graph.table.values()))
    ages = table[column if column in table else "age"].astype(int)
    assert dict(zip(graph.ids, ages, strict=True)) == dict(zip(NAMES, AGES, strict=True))


@pytest.mark.parametrize(
    "files",
    [
        {"g.npz": lambda path: np.savez(path, edges=PAIRS, node_features=FEATURES, train_masks=TIES[:3])},
        {"g.mat": lambda path: scipy_io.savemat(path, {"Network": TIES, "Attributes": FEATURES})},
        {
            "ogb/raw/edge.csv.gz": gzip.compress(edges("", "{i},{j}").encode()),
            "ogb/raw/node-feat.csv.gz": lambda path: np.savetxt(path, FEATURES, delimiter=","),
            "ogb/raw/num-node-list.csv.gz": gzip.compress(b"8\n"),
        },
    ],
    ids=["npz", "MATLAB", "OGB"],
)
def test_matrices_of_attributes(opened, files):
    graph = opened(files)
    assert np.array_equal(graph.adjacency.toarray(), TIES)
    assert np.array_equal(graph.attributes, FEATURES)


@pytest.mark.parametrize(("head", "start"), [("", ""), ("," + TOP, "{a},")])
def test_a_slip_in_a_matrix_stops(opened, head, start):
    cells = TIES.astype(str)
    cells[2, 3] = "1?"
    with pytest.raises(InputError, match=r"'1\?' in its row 3 and column 4"):
        opened({"m.csv": matrix(head, start, ",", cells)})


def test_a_signed_matrix_needs_weight_none(opened, check):
    files = {
        "g.mtx": lambda path: scipy_io.mmwrite(path, sparse.coo_array(np.where(WEIGHTED == 2, -2, WEIGHTED)))
    }
    with pytest.raises(InputError, match=r"negative.*--weight none"):
        opened(files)
    check(opened(files, weight="none"), FROM_1)


@pytest.mark.parametrize(
    "files",
    [
        {"out.clubs": "% bip unweighted\n% 4 2 3\n1 1\n1 2\n2 2\n2 3\n"},
        {"clubs.txt": "% bip\n1 1\n1 2\n2 2\n2 3\n"},
        {"e.csv": ":START_ID(User),:END_ID(Club)\n1,1\n1,2\n2,2\n2,3\n"},
        {"m.csv": ",chess,choir,rowing,Total\nAnn,1,1,0,2\nBob,0,1,1,2\n"},
        {"m.mtx": lambda path: scipy_io.mmwrite(path, sparse.coo_array([[1, 1, 0], [0, 1, 1]]))},
        {
            "g.net": '*Vertices 5 2\n1 "Ann"\n2 "Bob"\n3 "chess"\n4 "choir"\n5 "rowing"\n'
            "*Edges\n1 3\n1 4\n2 4\n5 2\n"
        },
    ],
    ids=lambda files: next(iter(files)),
)
def test_two_modes_have_ids_of_their_own(opened, files):
    graph = opened(files)
    assert len(graph.type_names) == 2
    assert graph.adjacency.toarray()[:2].tolist() == [[0, 0, 1, 1, 0], [0, 0, 0, 1, 1]]
    assert graph.n_edges == 4


def test_a_neo4j_folder_keeps_its_id_groups_and_every_relationship_file(opened):
    graph = opened(
        {
            "d/users.csv": nodes("key:ID(User),age:int\n", "{I},{age}"),
            "d/films.csv": nodes("key:ID(Film),year:int\n", "{I},19{age}"),
            "d/knows.csv": edges(":START_ID(User),:END_ID(User),:TYPE\n", "{I},{J},KNOWS"),
            "d/rated.csv": edges(":START_ID(User),:END_ID(Film),:TYPE\n", "{I},{J},RATED"),
        }
    )
    assert (graph.n_nodes, sorted(graph.type_names)) == (16, ["Film", "User"])
    types = np.asarray(graph.node_types)
    for name, target in (("KNOWS", "User"), ("RATED", "Film")):
        sources, targets = graph.relations[name].nonzero()
        assert (len(sources), set(types[sources]), set(types[targets])) == (11, {"User"}, {target})


def test_neo4js_declared_types(opened):
    header = "name:ID,grade:string,place:float[],note:IGNORE\n"
    rows = "".join(f"{name},{i % 2}.5,{i};{AGES[i]},{AGES[i]}\n" for i, name in enumerate(NAMES[:7]))
    graph = opened({"e.csv": EDGES, "n.csv": header + rows + "Hal,,,9\n"})
    vector = {"place_0": "number", "place_1": "number"}
    assert modelled(graph) == {"grade:string": "category"} | vector
    assert graph.has_attributes.tolist() == [True] * 7 + [False]


@pytest.mark.parametrize("suffix", ["gexf", "gml"])
def test_a_label_does_not_make_a_node_known(opened, suffix):
    graph = opened({f"g.{suffix}": lambda path: getattr(nx, f"write_{suffix}")(PEER, path)})
    assert graph.has_attributes.tolist() == [True] * 6 + [False] * 2


def test_gml_with_igraphs_infinity(opened, check):
    points = nodes("graph [\n", "node [ id {i} score {age} ]").replace("score 31", "score -Inf")
    graph = opened({"g.gml": points + edges("", "edge [ source {i} target {j} ]") + "]"})
    check(graph, FROM_0)
    assert (graph.table["score"][0], modelled(graph)) == ("-Inf", {"score": "number"})
    assert np.isfinite(graph.attributes).all()


def test_yed_keeps_its_labels(opened):
    node = '<node id="{a}"><data key="d"><y:ShapeNode><y:NodeLabel>Dr {a}</y:NodeLabel></y:ShapeNode>'
    node += "</data></node>"
    graph = opened({"g.graphml": graphml('<key for="node" id="d" yfiles.type="nodegraphics"/>', node)})
    assert graph.table["label"].tolist() == [f"Dr {name}" for name in NAMES]


def test_a_dynamic_gexf_has_the_latest_values(opened):
    value = '<attvalue for="0" value="{}" start="{}"/>'.format
    cells = value(3, "2021-01-01") + value(1, "2009-05-01"), value(7, 9.5) + value(8, 10)
    points = "".join(f'<node id="{i}"><attvalues>{x}</attvalues></node>' for i, x in enumerate(cells))
    declared = (
        '<attributes class="node" mode="dynamic"><attribute id="0" title="rank" type="integer"/></attributes>'
    )
    text = f"<gexf><graph>{declared}<nodes>{points}</nodes><edges>"
    text += '<edge source="0" target="1"/></edges></graph></gexf>'
    assert opened({"g.gexf": text}).table["rank"].tolist() == ["3", "8"]


def test_a_gexf_attribute_called_label_does_not_hide_the_nodes_label(opened):
    declared = '<attributes class="node"><attribute id="0" title="label" type="string"/></attributes>'
    node = '<node id="{i}" label="{a}"><attvalues><attvalue for="0" value="aged {age}"/></attvalues></node>'
    text = f"<gexf><graph>{declared}<nodes>{nodes('', node)}</nodes><edges/></graph></gexf>"
    table = opened({"g.gexf": text}).table
    assert table["label"].tolist() == NAMES
    assert table["label.value"].tolist() == [f"aged {age}" for age in AGES]


def test_what_a_workbook_leaves_out_is_said(opened):
    sums = [["n", "=1+1"]]
    assert "'Sums' is left out" in opened({"g.xlsx": workbook(Edges=EDGE_ROWS, Sums=sums)}).summary()
    book = workbook(Edges=EDGE_ROWS, Nodes=NODE_ROWS, Costs=[["rent", 5]])
    assert "not read: 'Costs'" in opened({"g.xlsx": book}).summary()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g.txt", "DL N=2\nFORMAT=FULLMATRIX\nDATA:\n0 1\n1 0\n", "UCINET.*Pajek"),
        ("g.csv", "nodedef>name VARCHAR\na\nedgedef>node1,node2\na,a\n", "GDF.*Gephi"),
        ("g.txt", nodes("", "{I} {a}") + edges("#\n", "{I} {J}"), "TGF.*yEd"),
        ("g.txt", nodes("", "{a} Dr.{a}") + edges("#\n", "{a} {b}"), "TGF.*--source"),
        ("g.txt", nodes("# nodes\n", "{a} {age}") + edges("# edges\n", "{a} {b}"), "section of nodes"),
        ("g.csv", edges("Edge list,\n", "{I},{J}") + nodes("Vertices,\n", "{I},{a}"), "section of nodes"),
        ("g.csv", edges("from,to\n", "({i},{j})"), "brackets around each pair"),
        ("g.xml", '<?xml version="1.0"?>\n<graph xmlns="http://www.cs.rpi.edu/XGMML"/>', "XGMML.*Cytoscape"),
        ("g.metis", "4 4\n2 3\n1 3\n1 2 4\n3\n", "METIS"),
        ("g.lgl", "# Ann\nBob 1\n", "LGL.*igraph"),
        ("g.txt", "t # 0\nv 0 1\nv 1 1\ne 0 1 1\n", "gSpan"),
        ("g.txt", "<a> <knows> <b> .\n", "RDF"),
        ("g.csv", NODES + "\n" + EDGES, "second table.*'source', 'target'"),
        ("g.csv", EDGES + "\n" + NODES, "second table.*'id', 'age'"),
        ("g.txt", "digraph G {\n a -> b\n}\n", "DOT"),
        ("g.mat", b"MATLAB 7.3 MAT-file" + bytes(500), "HDF5.*-v7"),
        ("g.xlsx", b"\xd0\xcf\x11\xe0" + bytes(500), "password"),
        ("g.csv", "version https://git-lfs.github.com/spec/v1\noid sha256:aa\nsize 9\n", "Git LFS"),
        ("g.npy", lambda path: np.save(path, np.array([{}])), "pickle"),
        ("g.json", {"graphs": [{"edges": []}, {"edges": []}]}, "2 graphs"),
        ("g.json", {"nodes": {"a": 1}, "links": [{"source": "a", "target": "a"}]}, "layout that is not read"),
        ("d/part-0.snappy.orc", b"ORC\0", "ORC.*Parquet"),
    ],
)
def test_a_sound_file_that_is_not_read_is_named_and_not_called_damaged(opened, name, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        opened({name: content})
    assert "damaged" not in str(refusal.value).rpartition("/")[2]


@pytest.mark.parametrize("gap", [(), (None,)])
@pytest.mark.parametrize("tables", [(EDGE_ROWS, NODE_ROWS), (NODE_ROWS, EDGE_ROWS)])
def test_two_tables_side_by_side_stop(opened, gap, tables):
    rows = [(*left, *gap, *right) for left, right in zip_longest(*tables, fillvalue=(None, None))]
    with pytest.raises(InputError, match=f"second table beside the first, from column {3 + len(gap)}"):
        opened({"g.xlsx": workbook(Sheet=rows)})


def test_qualtrics_questions_are_no_node(opened, check):
    table = nodes("StartDate,Q1,Q2\nStart Date,Your name,Your age\n", "2020-01-0{I},{a},{age}")
    graph = opened({"e.csv": EDGES, "n.csv": table})
    check(graph, NAMES)
    assert graph.table["Q2"].astype(int).tolist() == AGES


@pytest.mark.parametrize("last", ["Class 4B,spring", "Total,Ann", "Note: Ida,Ann", "Ida,Jo"])
def test_a_last_row_that_may_be_an_edge_stays(opened, last):
    assert opened({"e.csv": f"{EDGES}{last}\n"}).n_edges == 12


def test_r_vectors_of_ids_that_only_receive(opened, links):
    graph = opened({"e.csv": 'from,to\nAnn,"c(7, 9)"\nBob,8\n'})
    assert set(links(graph)) == {("7", "Ann"), ("9", "Ann"), ("8", "Bob")}


def test_equal_counts_above_a_ring_are_no_edge(opened, links):
    ring = "6 6\n" + "".join(f"{i + 1} {(i + 1) % 6 + 1}\n" for i in range(6))
    assert set(links(opened({"g.txt": ring}))) == {tuple(x) for x in ("12", "23", "34", "45", "56", "16")}


def test_a_time_before_the_ends_is_not_taken_for_a_node(opened):
    text = "".join(f"{1000 + 20 * at} {at % 15} {(7 * at + 1) % 15}\n" for at in range(60))
    with pytest.raises(InputError, match="--source and --target"):
        opened({"contacts.dat": text})


def test_a_row_that_only_sends_stays_in_a_matrix(opened):
    graph = opened({"m.csv": matrix("," + TOP, "{a},", ",") + "Ida" + ",1,0" * 4 + "\n"})
    assert (graph.n_nodes, graph.n_edges) == (9, 15)


@pytest.mark.parametrize(("first", "degrees"), [(None, [3, 3, 3]), (0, [3, 3, 3]), (1, [2, 3, 3])])
def test_a_partial_table_that_fits_both_ways_of_counting(opened, first, degrees):
    files = {"g.npy": lambda path: np.save(path, TIES), "n.csv": "id,age\n1,31\n2,45\n5,28\n"}
    graph = opened(files, first_id=first)
    assert graph.degrees[:3].tolist() == degrees
    assert ("taken as node 0. If it is node 1, pass --first-id 1" in graph.summary()) == (first is None)
    assert "--first-id" not in opened(files | {"n.csv": "id,age\n0,31\n2,45\n5,28\n"}).summary()


def test_files_that_count_differently_are_noted(opened):
    files = {"e.csv": edges("from,to\n", "{I},{J}"), "n.csv": nodes("id,age\n", "{i},{age}")}
    assert "from 0 in one and from 1 in the other" in opened(files).summary()


def test_numpys_default_spelling_of_ids_names_the_rows(opened):
    graph = opened(
        {"e.txt": lambda path: np.savetxt(path, PAIRS), "x.npy": lambda path: np.save(path, FEATURES)}
    )
    assert np.array_equal(graph.adjacency.toarray(), TIES)


def test_a_url_is_refused_without_showing_it():
    with pytest.raises(InputError, match=r"remote URL.*Download") as refusal:
        read("https://example.invalid/edges.csv?token=secret")
    assert "secret" not in str(refusal.value)
