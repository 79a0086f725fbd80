import pytest

from graphfill import InputError, read

EDGES = "source;target\na;b\n"


def span(graph):
    field = next(field for field in graph.encoding.fields if field.name == "x")
    return field.low, field.high


@pytest.mark.parametrize("value", ["1,234", "1.234"])
def test_with_semicolons_a_column_that_fits_both_marks_stops(load, value):
    nodes = f"id;x;n\na;{value};1\nb;7;2\n"
    with pytest.raises(InputError, match=f"nodes.csv: Column 'x' has numbers such as '{value}'.*--decimal"):
        load(EDGES, nodes)
    assert span(load(EDGES, nodes, decimal=value[1])) == (1.234, 7)
    assert load(EDGES, nodes, ignore="x").column_names.tolist() == ["n"]
    with pytest.raises(InputError, match=r"edges.csv: Column 'weight'.*--decimal"):
        load(f"source;target;weight\na;b;{value}\n")


@pytest.mark.parametrize(
    ("edges", "nodes", "options", "expected"),
    [
        (EDGES, "id;x\na;1,234\nb;2,5\n", {}, (1.234, 2.5)),
        (EDGES, "id;x\na;1,234\nb;2.5\n", {}, (2.5, 1234)),
        (EDGES, "id;x\na;1,200\nb;806\n", {}, (806, 1200)),
        (EDGES, "id;x\na;$1,234\nb;$2,345\n", {}, (1234, 2345)),
        (EDGES, "id;x;y\na;1,234;0,5\nb;2,345;NA\n", {}, (1.234, 2.345)),
        (EDGES, "id;x;y\na;1,234;0.5\nb;2,345;7\n", {"ignore": "y"}, (1234, 2345)),
        ("source;target;km\na;b;0,5\n", "id;x\na;1.234\nb;2.345\n", {}, (1234, 2345)),
        (EDGES, 'id,x\na,"1,234"\nb,"2,345"\n', {}, (1234, 2345)),
        (EDGES, "id,x\na,1.234\nb,2.345\n", {}, (1.234, 2.345)),
        (EDGES, "id;x\na;1,200\nb;806\nc;3\nd;4\ne;later\n", {"decimal": ","}, (1.2, 806)),
    ],
)
def test_what_settles_the_mark(load, edges, nodes, options, expected):
    assert span(load(edges, nodes, **options)) == expected


def test_weights_follow_the_other_columns_and_the_node_table(load):
    assert load("source;target;weight;km\na;b;1,125;0,5\n").adjacency.max() == 1.125
    assert load("source;target;weight\na;b;1,125\n", "id;x\na;0.5\nb;7\n").adjacency.max() == 1125


def test_a_typed_number_has_a_point_whatever_the_text_beside_it(save):
    nodes = save("nodes.json", '{"a": {"x": 1.234, "y": "0,5"}, "b": {"x": 2.345, "y": "1,5"}}')
    assert span(read(save("edges.csv", EDGES), nodes)) == (1.234, 2.345)


def test_a_model_reads_a_later_table_in_that_tables_own_spelling(load):
    fitted = load(EDGES, "id,x,y,day\na,1.234,0.5,31/01/2024\nb,2.345,7,02/03/2024\n")
    later = load(EDGES, "id;x;y;day\na;1,234;0,5;01/31/2024\nb;2,345;7;03/02/2024\n")
    assert later.with_encoding(fitted.encoding).attributes.tolist() == fitted.attributes.tolist()
