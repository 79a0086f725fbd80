import gzip

import numpy as np
import pytest

from graphfill import InputError, read

EDGES = "source,target\nAnn,Zoë\nZoë,Bo\nBo,Cy\nCy,Di\n"
NODES = (
    'id,age,city,spend\nAnn,31,Köln,"1,200.5"\nZoë,45,Köln,80.25\nBo,,"Gent, Oost",7\nCy,28,"Gent, Oost",\n'
)


def separated(text, mark):
    quoted = text.split('"')
    quoted[::2] = [part.replace(",", mark) for part in quoted[::2]]
    return '"'.join(quoted)


def commas(text):
    return "," * text.split("\n")[0].count(",")


FORMS = {
    "semicolons": lambda text: separated(text, ";"),
    "tabs": lambda text: separated(text, "\t"),
    "pipes": lambda text: separated(text, "|"),
    "padded": lambda text: separated(text, " , "),
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "utf-16": lambda text: text.encode("utf-16"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "no final newline": str.rstrip,
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n  \n"),
    "rows of commas": lambda text: text.replace("\n", f"\n{commas(text)}\n"),
    "title": lambda text: "Exported from the CRM on Monday\n\n" + text,
    "padded title": lambda text: f"Customers{commas(text)}\n{commas(text)}\n" + text,
    "title with a comma": lambda text: "Exported,2024-05-01\n" + text,
    "separator line": lambda text: "sep=;\n" + separated(text, ";"),
    "comments": lambda text: "# made by hand, twice\n" + text + "# end\n",
    "footnote": lambda text: text + "\nSource: our own records\n",
    "comment as wide as the table": lambda text: text.replace(
        "\n", f"\n# see{commas(text).replace(',', ', this')}\n", 1
    ),
    "rule under the header": lambda text: text.replace(
        "\n", f"\n---{commas(text).replace(',', ',---')}\n", 1
    ),
    "dashes for units": lambda text: text.replace("\n", f"\n{commas(text).replace(',', ',-')}\n", 1),
    "row count": lambda text: text + "(4 rows)\n",
    "end-of-file mark": lambda text: text + "\x1a",
    "code fence": lambda text: f"```csv\n{text}```\n",
    "joined with byte order marks": lambda text: f"\ufeff{text}\ufeff" + text.split("\n")[0] + "\n",
    "totals": lambda text: text + f"Total{commas(text)}\n",
    "padded footnote": lambda text: f"{text}{commas(text)}\nSource: our own records{commas(text)}\n",
    "trailing commas": lambda text: text.replace("\n", ",\n"),
    "header twice": lambda text: text + text.split("\n")[0] + "\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(load, links, form):
    clean, graph = load(EDGES, NODES), load(FORMS[form](EDGES), FORMS[form](NODES))
    assert graph.ids.tolist() == ["Ann", "Zoë", "Bo", "Cy", "Di"]
    assert links(graph) == links(clean)
    assert graph.column_names.tolist() == ["age", "city=Gent, Oost", "city=Köln", "spend"]
    assert np.array_equal(graph.attributes, clean.attributes)
    assert np.array_equal(graph.observed, clean.observed)


@pytest.mark.parametrize(
    "text",
    [
        "1 2\n2 3\n",
        "# Directed graph\n# FromNodeId\tToNodeId\n1\t2\n#cut here\n2\t3\n",
        "% sym unweighted\n% 2 3 3\n1 2\n2 3\n",
        "  1   2 \n  2   3 # last\n",
        "1 2 {}\n2 3 {}\n",
        "1\t\t2\n2\t\t3\n",
        "1\t2 7\n2\t3 9\n",
        "1,2\n2,3",
        "1 2 0.5\n2 3 0.25\n",
        "#source,target\n1,2\n2,3\n",
        "a,b\n1,2\n2,3\n",
        ",From,TO\n0,1,2\n1,2,3\n",
        "~id,~from,~to\n7,1,2\n8,2,3\n",
        ":START_ID(User),since:int,:END_ID(User),:TYPE\n1,9,2,KNOWS\n2,9,3,KNOWS\n",
        "Target,Source,Type,Id,Label\n1,2,Undirected,0,\n2,3,Undirected,1,\n",
        '"from" "to"\n"r1" 1 2\n"r2" 2 3\n',
        "id,parent\n1,2\n2,3\n",
        "miles,SRC,DST\n80,1,2\n90,2,3\n",
        "source_id,target_id,start,end\n1,2,5,6\n2,3,6,7\n",
    ],
)
def test_ends_are_found(load, links, text):
    assert links(load(text)) == {("1", "2"): 1, ("2", "3"): 1}


def test_networkx_edge_lists_keep_their_weights(load, links):
    assert links(load("a b {'weight': 2.5}\nb c {}\n")) == {("a", "b"): 2.5, ("b", "c"): 1}


@pytest.mark.parametrize("mark", [",", "\t", " "])
def test_hashtags_are_not_comments(load, mark):
    assert load("#a,#b\n#b,#c\n".replace(",", mark)).ids.tolist() == ["#a", "#b", "#c"]


def test_a_row_of_totals_is_no_node_unless_an_edge_names_it(load):
    nodes = "id,sales\nShell,5\nEni,7\nTotal,12\n"
    assert load("Shell,Eni\n", nodes).account()["load"]["nodes"]["dropped"] == {"a row of totals": 1}
    assert load("Shell,Eni\n", nodes + "Average,6\n,2\n").ids.tolist() == ["Shell", "Eni"]
    assert load("Shell,Total\n", nodes).has_attributes.tolist() == [True] * 3


@pytest.mark.parametrize("mark", [",", "\t"])
def test_a_stray_quote_is_text_and_swallows_no_rows(load, mark):
    notes = ['"big one', '"Weird Al" Yankovic', '5" disk', "plain"]
    rows = [f"{name},{note},{age}" for age, (name, note) in enumerate(zip("abcd", notes, strict=True))]
    nodes = "\n".join(["id,note,age", *rows, 'e,"two\n""lines""",4']).replace(",", mark)
    assert load("a,b\n", nodes).table["note"].tolist() == [*notes, 'two\n"lines"']


@pytest.mark.parametrize(
    ("end", "listed"),
    [
        ("Zoe\N{COMBINING DIAERESIS}", "Zo\N{LATIN SMALL LETTER E WITH DIAERESIS}"),
        ("Ann\N{NO-BREAK SPACE}Lee", "Ann Lee"),
        ("\N{ZERO WIDTH SPACE}Ann", "Ann"),
        ("1001", "1,001"),
        ("1e+05", "100000"),
        ("1.234567000000000000e+06", "1234567"),
    ],
)
def test_ids_that_the_two_files_spell_differently_are_matched(load, end, listed):
    graph = load(f"source,target\n{end},7\n", f'id,age\n"{listed}",31\n7,45\n')
    assert (graph.ids.tolist(), graph.n_edges) == ([listed, "7"], 1)


def test_every_line_that_is_no_row_is_named(load):
    summary = load(EDGES, f"Our members\n{NODES}# checked by Bo\n\nData from the spring survey\n").summary()
    assert "(3): 'Our members', '# checked by Bo', 'Data from the spring survey'" in summary


def test_short_rows_after_a_blank_line_are_not_taken_for_notes(load):
    with pytest.raises(InputError, match="line 7: 3 cells where the table has 4"):
        load(EDGES, NODES + "\nDi,52,New York\nEd,39,San José\n")


def test_gzip(save, links):
    assert len(links(read(save("edges.CSV.gz", gzip.compress(EDGES.encode()))))) == 4


@pytest.mark.parametrize(
    ("edges", "nodes", "ids"),
    [
        ("ann,bob\nbob,cy\n", None, ["ann", "bob", "cy"]),
        ("ann,bob\ncy,di\n", None, ["ann", "bob", "cy", "di"]),
        ("user,friend\nann,bob\n", None, ["ann", "bob"]),
        ("hero_1,hero_2\nAnn,Bob\nBob,Cy\n", None, ["Ann", "Bob", "Cy"]),
        ("n1,n2\nn3,n4\nn4,n5\n", None, ["n1", "n2", "n3", "n4", "n5"]),
        ("ann,bob\n", "bob,red\nann,blue\n", ["bob", "ann"]),
        ("ann,bob\n", "who,colour\nbob,red\nann,blue\n", ["bob", "ann"]),
        ("1,2\n", "3,,\n2,5,6\n1,7,8\n", ["3", "2", "1"]),
        ("1,2\n", "paper,0,1\n2,5,6\n1,7,8\n", ["2", "1"]),
        ("ann,bob\n", "firm,2019,2020\nbob,5,6\nann,7,8\n", ["bob", "ann"]),
    ],
)
def test_a_header_is_told_from_data(load, edges, nodes, ids):
    assert load(edges, nodes).ids.tolist() == ids


def test_a_first_row_that_could_be_either_stops(load):
    text = "hunter,prey\n" + "".join(
        f"fox,{name}\n" for name in ["hen", "rat", "vole", "hare", "frog", "duck", "mole", "wren"]
    )
    with pytest.raises(InputError, match="--header or --no-header"):
        load(text)
    assert [load(text, header=header, source=1, target=2).n_edges for header in (True, False)] == [8, 9]


def test_valid_utf8_is_never_taken_for_another_encoding(load):
    graph = load("source,target\n0,1\n", "id,name\n0,a\n1,ÅÅQZ°\n")
    assert graph.table["name"].tolist() == ["a", "ÅÅQZ°"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
@pytest.mark.parametrize("start", ["", "# ", "~"])
@pytest.mark.parametrize("n_rows", [1, 3_000])
def test_one_accent_at_the_end_of_a_file(load, encoding, start, n_rows):
    text = f"{start}source,target\n" + "Ann,Bo\n" * n_rows + "Bo,Zoë €\n"
    assert load(text.encode(encoding)).ids.tolist() == ["Ann", "Bo", "Zoë €"]


def test_other_encodings_and_delimiters_can_be_named(load):
    graph = load("source:target\nЮля:Лев\n".encode("cp1251"), encoding="cp1251", delimiter=":")
    assert graph.ids.tolist() == ["Юля", "Лев"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (" \n\n", "empty"),
        ("# only a comment\n", "empty"),
        ("source,target\n", "empty"),
        ("source,target\n1,2\n3,4,5\n6,7\n", "line 3: 3 cells"),
        ("source,target\n1,2,3\n4,5,6\n", "line 2: 3 cells"),
        ("source,target\n1,2\n3", "line 3.*cut short"),
        ("7\n1,2\n3,4\n", "ragged"),
        ('source,target\n1,2\n3,"4\n5,6\n', "never closed"),
        ("a\nb\nc\n", "one column"),
        ("source,target\n1.23457E+17,5\n", "scientific notation"),
        (bytes(range(256)) * 9, "binary"),
        ("p,q,r\n1,2,3\n2,3,1\n3,1,2\n", "--source and --target"),
        ("source,target,from,to\n1,2,3,4\n", "--source and --target"),
        ("source,target,weight\n1,2,1\n2,3,-4\n", "row 2: the weight '-4'.*negative"),
        ("source,target,weight\n1,2,heavy\n", "not a number"),
        ("source,target,weight\n1,2,inf\n", "infinite"),
    ],
)
def test_bad_files_are_refused_with_the_cause(load, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        load(content)
    assert "edges.csv" in str(refusal.value)


def test_damaged_and_endless_gzip_is_refused(save):
    with pytest.raises(InputError, match="cut short"):
        read(save("cut.csv.gz", gzip.compress(EDGES.encode() * 50)[:-20]))
    with pytest.raises(InputError, match="one byte repeated"):
        read(save("bomb.csv.gz", gzip.compress(bytes(2**25), 1)))
