"""The clustering page, used with a mouse and with a keyboard."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial import KDTree
from selenium.webdriver import Keys

import graphfill as gf
from graphfill.datasets import planted_graph
from graphfill.report import Report
from graphfill.report.clusters import node_map


def tiles(page):
    return sorted(page.each(".tile", "Number(element.dataset.cluster)"))


def cards(page):
    return sorted(int(number) for number in page.texts(".card .chip"))


def lit(page):
    """The colour of each point on the map that is not faded, by its row."""
    return dict(
        page.each("#points [data-row]:not(.faded)", "[Number(element.dataset.row), element.style.color]")
    )


def coloured_alike(page):
    colours = lit(page)
    return sorted(sorted(row for row in colours if colours[row] == own) for own in set(colours.values()))


def downloaded_table(page, name):
    return pd.read_csv(io.BytesIO(page.download(f"#download-{name}", f"{name}.csv")))


def find(page, text):
    page.one("#find").clear()
    page.one("#find").send_keys(text, Keys.ENTER)


def rename_first_card(page, name):
    page.click(".card .rename")
    page.press(name, Keys.ENTER)


def test_a_point_tells_who_it_is_inside_the_window(opened, clustering):
    page = opened(clustering, width=390)
    points = clustering.map["points"]
    places = np.column_stack([points["x"], points["y"]])
    distances, _ = KDTree(places).query(places, k=2)
    row = int(distances[:, 1].argmax())  # The point that lies farthest from any other.
    page.hover(f"circle[data-row='{row}']")
    lines = page.texts("#tooltip div")
    assert lines[0] == points["id"][row] == clustering.graph.ids[row]
    assert lines[-2].startswith(f"Cluster {clustering.model.labels_[row]} · confidence")
    box = page.each("#tooltip", "element.getBoundingClientRect().toJSON()")[0]
    assert 0 <= box["left"] < box["right"] <= 390
    assert 0 <= box["top"] < box["bottom"] <= 720
    assert len(page.all("#points .ring")) == 50


def test_opening_a_cluster_shows_its_parts_in_every_view(opened, nested):
    page = opened(nested)
    assert tiles(page) == cards(page) == [0, 1]
    assert coloured_alike(page) == np.arange(240).reshape(2, -1).tolist()
    for opener in (".tile[data-cluster='1']", "[data-open='1']", ".card:nth-child(2) .open"):
        page.click(opener)
        assert tiles(page) == cards(page) == [3, 4, 5]
        assert coloured_alike(page) == np.arange(120, 240).reshape(3, -1).tolist()
        page.click("#path button")
        assert tiles(page) == cards(page) == [0, 1]
    page.choose("#level", "2: 6 groups")
    assert tiles(page) == cards(page) == list(range(6))
    assert page.text("#tile-note") == "Wide gaps set off the coarser groups."


def test_a_card_spells_years_and_close_numbers_and_marks_ignored_columns(opened, nested):
    rows = opened(nested).texts(".card:first-child tr")
    lower, upper = nested.graph.table["born"][:120].quantile([0.25, 0.75])
    assert f"▼ born middle half: {lower:.0f} to {upper:.0f} 1964 1994" in rows
    assert "▼ latitude middle half: 47.6 47.6 47.61" in rows
    assert "▲ plan: free ignored 100% 0%" in rows


def test_the_legend_counts_its_classes_and_names_both_their_ends(opened, nested):
    page = opened(nested)
    table = nested.graph.table
    for column in ("born", "visits"):
        page.choose("#colour", column)
        counted = 0
        for entry in page.texts("#legend button"):
            low, _, high, count = entry.split()
            assert count == f"({table[column].between(int(low), int(high)).sum()})"
            counted += int(count.strip("()"))
        assert counted == 240
    page.choose("#colour", "confidence")
    assert page.texts("#legend button") == ["50% to under 70% (60)", "98% or more (180)"]
    assert list(range(0, 240, 4)) in coloured_alike(page)
    page.choose("#colour", "plan (ignored)")
    assert coloured_alike(page) == np.arange(240).reshape(2, -1).tolist()


def test_any_level_of_a_column_can_be_shown_alone(opened, nested):
    page = opened(nested)
    page.choose("#colour", "town")
    assert coloured_alike(page) == np.arange(240).reshape(6, -1).tolist()
    page.all("#legend button")[page.texts("#legend button").index("Lima (40)")].click()
    assert sorted(lit(page)) == list(range(80, 120))

    page.choose("#colour", "street")
    assert "Street 9 (12)" not in page.texts("#legend button")
    page.choose("#alone", "Street 9 (12)")
    assert sorted(lit(page)) == list(range(9, 240, 20))
    page.choose("#alone", "any of the 20 values")
    assert len(lit(page)) == 240


@pytest.mark.parametrize("typed", ["p132", "zoe132"])
def test_find_gives_a_lasting_answer_about_the_result_at_any_level(opened, nested, typed):
    page = opened(nested)
    page.click(".tile[data-cluster='1']")
    find(page, typed)
    page.hover("circle[data-row='200']")
    page.hover("h1")
    name = nested.results["clusters"][1]["name"]
    assert page.text("#answer") == f"Zoë132x (p132) is in cluster 1, “{name}”. Confidence: 60%."
    assert cards(page) == [3, 4, 5]
    places = page.each("#found, circle[data-row='132']", "element.getAttribute('cx')")
    assert places[0] == places[1]
    find(page, "nobody")
    assert page.text("#answer") == "Nothing on this page matches."


def test_find_says_when_the_page_holds_a_sample(opened, nested, monkeypatch, no_tsne):
    monkeypatch.setattr(node_map, "MOST_MAP_POINTS", 30)
    report = Report(nested.model, nested.graph)
    on_map = set(report.map["points"]["id"])
    every_card = report.results["clusters"] + report.results["other_clusters"]
    typical = {member["id"] for card in every_card for member in card["members"]}
    held = on_map | typical
    page = opened(report)

    find(page, max(set(nested.graph.ids) - held))
    assert f"The page holds a sample: {len(held)} of the 240 nodes." in page.text("#answer")
    node = max(typical - on_map)
    find(page, node)
    row = nested.graph.ids.get_loc(node)
    assert f"({node}) is in cluster {nested.model.labels_[row]}," in page.text("#answer")
    assert page.text("#answer").endswith(f"Confidence: {nested.model.confidence_[row]:.0%}.")


def test_back_goes_up_a_level_and_names_outlast_a_reload(opened, nested):
    page = opened(nested)
    rename_first_card(page, "North")
    page.click(".tile[data-cluster='0']")
    rename_first_card(page, "Harbour")
    page.click(".tile[data-cluster='0']")
    page.reload()
    assert page.texts("#path li") == ["All clusters", "Cluster 0: North", "Group 0 of level 2: Harbour"]
    page.back()
    assert cards(page) == [0, 1, 2]
    assert page.text("#cards-title") == "Parts of “North”"
    page.back()
    assert cards(page) == [0, 1]
    assert page.text(".card h3") == page.text("[data-name='0']") == "North"


def test_names_never_reach_another_clusterings_page(opened, nested, clustering):
    rename_first_card(opened(nested), "North")
    assert opened(clustering).text(".card h3") != "North"


def test_the_page_works_in_a_notebooks_frame(browser, nested, tmp_path):
    path = tmp_path / "notebook.html"
    path.write_text(f'<meta charset="utf-8"><body class="ready">{nested._repr_html_()}', encoding="utf-8")
    browser.open(path)
    browser.driver.switch_to.frame(0)
    browser.wait_until(lambda: browser.all("body.ready"))
    browser.focus(".tile[data-cluster='1']")
    browser.press(Keys.ENTER)
    assert cards(browser) == [3, 4, 5]
    assert "only while this page is open" in browser.text("#names-note")


def test_the_names_join_the_output_as_they_are_and_stay_text(opened, nested, markup):
    page = opened(nested)
    name = f"=SUM(1){markup}"
    rename_first_card(page, name)
    assert page.text(".card h3") == page.text("[data-name='0']") == name
    assert not page.all("img")

    output = pd.DataFrame({"cluster": nested.model.labels_})
    joined = output.merge(downloaded_table(page, "names"), on="cluster", validate="many_to_one")
    assert list(joined["name"] == f"'{name}") == list(output["cluster"] == 0)

    levels = downloaded_table(page, "levels").query("level == 2")
    assert dict(zip(levels["cluster"], levels["parent"], strict=True)) == {
        town: town // 3 for town in range(6)
    }
    profiles = downloaded_table(page, "profiles")
    assert {"'=1+1", 'Sale, "Old"'} <= set(profiles["value"])
    born = profiles.query("column == 'born'").iloc[0]
    assert list(born[["name", "measure", "inside", "outside"]]) == [f"'{name}", "median", 1964, 1994]


def test_every_control_works_by_keyboard_and_keeps_the_focus(opened, nested):
    page = opened(nested)
    page.focus("#level")
    page.press(Keys.TAB, Keys.TAB, Keys.ENTER)
    assert cards(page) == [3, 4, 5]
    assert page.has_focus(".tile")
    page.focus("#path button")
    page.press(Keys.ENTER)
    assert cards(page) == [0, 1]
    assert page.has_focus(".tile")

    page.focus("#level")
    page.press(Keys.ARROW_DOWN)
    assert cards(page) == list(range(6))
    assert page.has_focus("#level")

    page.choose("#colour", "town")
    page.focus("#legend button")
    page.press(Keys.SPACE)
    assert len(lit(page)) == 40
    assert page.has_focus("#legend [aria-pressed='true']")

    page.focus(".card .rename")
    page.press(Keys.ENTER, "Dropped", Keys.ESCAPE)
    assert page.text(".card h3") != "Dropped"
    page.press(Keys.ENTER, "Kept", Keys.ENTER)
    assert page.text(".card h3") == "Kept"
    assert page.has_focus(".card .rename")
    page.focus(".card .open")
    page.press(Keys.ENTER)
    assert page.has_focus(".tile")

    page.focus("#find")
    page.press("p13", Keys.ARROW_DOWN, Keys.ARROW_DOWN, Keys.ARROW_DOWN, Keys.ARROW_UP)
    chosen = page.text("#matches [aria-selected='true'] b")
    assert chosen == page.texts("#matches b")[2]
    page.press(Keys.ENTER)
    assert f"({chosen}) is in cluster 1" in page.text("#answer")
    assert page.has_focus("#find")


@pytest.fixture(scope="module")
def ten_thousand(given):
    rows = np.arange(30_000)
    graph = gf.Graph(sparse.eye_array(len(rows), k=1))
    return Report(given(graph, np.column_stack([rows // 300, rows // 3]), 1), graph)


def test_any_of_ten_thousand_clusters_is_two_clicks_away(opened, ten_thousand, no_tsne):
    page = opened(ten_thousand)
    assert len(page.all(".tile")) == 100
    assert cards(page) == list(range(12))
    page.click("#more")
    assert cards(page) == list(range(36))
    assert page.has_focus(".card:nth-child(13)")
    page.click(".tile:last-child")
    assert tiles(page) == list(range(9900, 10_000))
    page.click(".tile[data-cluster='9999']")
    assert cards(page) == [9999]
    assert len(downloaded_table(page, "names")) == 10_000


@pytest.fixture(scope="module")
def shop_clusters(shop):
    return Report(gf.Clusterer(n_clusters=3).fit(shop), shop)


def test_several_tables_get_a_diagram_a_profile_each_and_a_colouring(opened, shop_clusters, markup):
    page = opened(shop_clusters)
    assert sorted(page.texts(".schema .type b")) == ["buyers", "orders", "shops"]
    assert sorted(page.texts(".relation")) == ["buyer_id → buyers 180 links", "shop_id → shops 144 links"]
    assert page.texts(".card:first-child summary b") == ["orders", "buyers", "shops"]
    assert f"shop: {markup}" in page.text("#cards")
    page.choose("#colour", "table")
    assert page.texts("#legend button") == ["orders (180)", "buyers (22)", "shops (3)"]


def test_guessed_nodes_are_counted_and_said_to_be_guesses(opened, shop_clusters):
    page = opened(shop_clusters)
    guesses = [text for text in page.texts(".card .figures span") if "guess" in text]
    assert guesses == ["4 placed by a guess"]
    assert "For 4 rows of buyers with no link" in page.text("#summary")
    assert "Linked to nothing 4 rows" in page.text("#data")
    find(page, "buyers 21")
    assert "That is a guess" in page.text("#answer")


def test_no_guessed_node_is_typical(opened, shop_clusters):
    page = opened(shop_clusters)
    page.run("document.querySelectorAll('details').forEach((details) => { details.open = true; })")
    sections = page.each(
        ".card details", "[...element.querySelectorAll('summary b, li')].map((x) => x.innerText)"
    )
    typical_buyers = [int(buyer) for table, *members in sections if table == "buyers" for buyer in members]
    assert typical_buyers
    assert max(typical_buyers) < 18


def test_a_segments_card_says_what_it_does(opened):
    rng = np.random.default_rng(0)
    aisles = np.array(["bakery", "drinks", "garden"])
    buyer = np.repeat(np.arange(90), 20)
    aisle = np.where(rng.random(len(buyer)) < 0.8, buyer % 3, rng.integers(3, size=len(buyer)))
    tables = {
        "buyers": pd.DataFrame({"buyer_id": np.arange(90)}),
        "products": pd.DataFrame({"product_id": np.arange(30), "aisle": aisles[np.arange(30) // 10]}),
        "sales": pd.DataFrame(
            {"buyer_id": buyer, "product_id": 10 * aisle + rng.integers(10, size=len(buyer))}
        ),
    }
    graph = gf.Graph.from_tables(tables)
    model = gf.Clusterer(n_clusters=3, node_type="buyers").fit(graph)
    page = opened(Report(model, graph))
    assert page.texts(".card .activity") == ["What it does"] * 3
    for number in range(3):
        first = model.profiles_[number]["activity"][0]
        assert first["item"] in aisles
        row = f"▲ {first['item']} {first['inside']:.0%} {first['outside']:.0%}"
        assert row in page.texts(f".card:nth-child({number + 1}) tr")
    assert "share of links" in set(downloaded_table(page, "profiles")["measure"])


def test_the_changes_since_an_earlier_run_are_shown_under_its_numbers(opened):
    graph, groups = planted_graph(200, 4, degree=14, inside=0.97, missing=0)
    earlier = pd.Series(np.array([7, 7, 2_000_000_000, 40])[groups], index=graph.ids)
    model = gf.Clusterer().fit(graph, previous=earlier)
    page = opened(Report(model, graph))
    new = 2_000_000_001
    assert cards(page) == tiles(page) == [7, 40, 2_000_000_000, new]
    assert page.text("#changes p").startswith(f"{model.changes_['kept']:.0%} of the 200 nodes")
    expected = [f"lost members to {new}", "new, split from 7"]
    assert sorted(page.texts("#changes .change")) == sorted(page.texts(".card .change")) == expected
    assert set(downloaded_table(page, "names")["cluster"]) == set(model.labels_)
