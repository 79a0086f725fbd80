"""Keys found from names and values. Each schema is made up, in a naming style that is in wide use."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphfill import Graph, InputError, read
from graphfill.ingest.assembly.sources import assemble_source
from graphfill.ingest.objects import keyed_frame

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def build(schema, seed=0):
    """Frames and their true keys, from lines such as `orders 90: id, buyer>users.id, qty:small`.

    A bare column counts from 1, `>` draws from a key, `=` takes distinct values of one, and `~` draws from
    a column without being a key of it.
    """
    rng, tables, keys = np.random.default_rng(seed), {}, set()
    makers = {
        "": lambda n: np.arange(1, n + 1),
        "far": lambda n: 10_000 + np.arange(n),
        "sparse": lambda n: rng.choice(10**8, n, replace=False),
        "uuid": lambda n: [rng.bytes(16).hex() for _ in range(n)],
        "code": lambda n: [f"{chr(65 + x // 26 % 26)}{chr(65 + x % 26)}Q" for x in rng.permutation(676)[:n]],
        "padded": lambda n: [f"{x:010}" for x in range(1, n + 1)],
        "small": lambda n: rng.integers(1, 6, n),
        "age": lambda n: rng.integers(18, 60, n),
        "price": lambda n: (rng.random(n) * 90).round(2),
        "word": lambda n: rng.choice(["red", "green", "blue"], n),
        "day": lambda n: pd.date_range("2020-01-01", periods=n).strftime("%Y-%m-%d"),
        "mail": lambda n: [f"u{x}@example.org" for x in rng.choice(10**6, n, replace=False)],
    }
    for name, size, columns in re.findall(r"(\S.*?) (\d+): (.*)", schema):
        table = tables[name] = pd.DataFrame(index=range(int(size)))
        for column, mark, rest in re.findall(r" ?([^,:>=~]+)([:>=~]?)([^,]*)", columns):
            if mark in ":":
                table[column] = makers[rest](len(table))
                continue
            parent, key = rest.rsplit(".", 1)
            table[column] = rng.choice(tables[parent][key].to_numpy(), len(table), replace=mark != "=")
            keys |= {f"{name}.{column}={rest}"} if mark != "~" else set()
    return tables, keys


def keys_of(graph):
    return {key["key"] for key in graph.account()["load"]["keys"]}


SCHEMAS = {
    "rails": """
        users 60: id, email:mail, age:age, sign_in_count:small
        categories 8: id, name:code, parent_id>categories.id
        addresses 70: id, user_id>users.id, floor:small
        statuses 4: id, label:code
        products 40: id, category_id>categories.id, price:price, rating:small, tax_id:small
        orders 200: id, user_id>users.id, billing_address_id>addresses.id, status_id>statuses.id, items:small
        order_items 400: id, order_id>orders.id, product_id>products.id, quantity:small, price:price
        ratings 50: id, product_id>products.id, stars:small, created_by>users.id
        schema_migrations 9: version:sparse
    """,
    "django": """
        auth_user 50: id, username:code
        shop_category 6: id, title:code
        blog_category 7: id, title:code
        shop_product 40: id, category_id>shop_category.id, stock:age
        blog_post 90: id, category_id>blog_category.id, author_id>auth_user.id, views:age
        shop_order 120: id, user_id>auth_user.id, total:price
    """,
    "sql server": """
        Employees 9: EmployeeID, ReportsTo>Employees.EmployeeID, Extension:age
        Customers 60: CustomerID:code, SupportRepID>Employees.EmployeeID, Region:word
        Products 70: ProductID, UnitsOnOrder:age, ReorderLevel:small
        Orders 300: OrderID:far, CustomerID>Customers.CustomerID, EmployeeID>Employees.EmployeeID
        Order Details 500: OrderID>Orders.OrderID, ProductID>Products.ProductID, Quantity:age
    """,
    "warehouse": """
        DimCustomer 80: CustomerKey, CustomerAlternateKey:code, NumberCarsOwned:small
        dim_date 60: date_key:far, day_number_of_week:small
        dim_store 5: store_sk, store_id:code
        fact_sales 400: CustomerKey>DimCustomer.CustomerKey, ship_date_key>dim_date.date_key
        fact_stock 90: store_sk>dim_store.store_sk, units:age
    """,
    "initials": """
        nation 25: n_nationkey, n_name:code
        customer 90: c_custkey, c_nationkey>nation.n_nationkey, c_acctbal:price
        part 60: p_partkey, p_size:age
        item 30: i_item_sk, i_brand:word
        orders 200: o_orderkey, o_custkey>customer.c_custkey, o_shippriority:small
        lineitem 500: l_orderkey>orders.o_orderkey, l_partkey>part.p_partkey, l_linenumber:small
        store_sales 200: ss_item_sk>item.i_item_sk, ss_quantity:small
    """,
    "abbreviations": """
        DEPT 6: DEPTNO, DNAME:code
        EMP 40: EMPNO:far, MGR>EMP.EMPNO, SAL:age, DEPTNO>DEPT.DEPTNO
        tblCustomers 70: ID, Visits:age
        tblAccounts 50: AcctNo:far, CustID>tblCustomers.ID
        PAYMENTS 200: PAYMENTID, ACCTNO>tblAccounts.AcctNo, CUSTOMERID>tblCustomers.ID
    """,
    "salesforce": """
        User 12: Id:uuid, Email:mail
        Account 50: Id:uuid, OwnerId>User.Id, ParentId>Account.Id, NumberOfEmployees:age
        Invoice__c 90: Id:uuid, Account__c>Account.Id, CreatedById>User.Id, Payer__c>Account.Id
    """,
    "sap": """
        KNA1 60: KUNNR:padded, LAND1:word
        MARA 50: MATNR:padded, MTART:word
        VBAK 150: VBELN:padded, KUNNR>KNA1.KUNNR
        VBAP 400: VBELN>VBAK.VBELN, POSNR:small, MATNR>MARA.MATNR
    """,
    "other languages": """
        clientes 50: id_cliente, edad:age
        pedidos 120: id_pedido, id_cliente>clientes.id_cliente, total:price
        kunden 40: id, alter:age
        bestellungen 90: id, kunde_id>kunden.id
        posten 200: id, bestellung_id>bestellungen.id, menge:small
    """,
    "natural keys": """
        airlines 12: carrier:code, hub:word
        airports 80: faa:code, alt:age
        countries 30: id, code:code
        people 60: id, email:mail, country_code>countries.code
        flights 400: flight:age, carrier>airlines.carrier, origin>airports.faa, dest>airports.faa
        tickets 90: id, email>people.email, seat:age
    """,
    "details": """
        customer_details 50: customer_id, height:age
        customers 50: customer_id, age:age
        olist_orders_dataset 80: order_id:uuid, customer_id>customers.customer_id
        olist_order_reviews_dataset 60: review_id:uuid, order_id=olist_orders_dataset.order_id
        shipments 70: order_id=olist_orders_dataset.order_id, days:small
    """,
    "networks": """
        users 60: id, age:age
        posts 300: id, likes:age
        follows 400: follower_id>users.id, followee_id>users.id
        messages 300: source>users.id, target>users.id
    """,
    "look-alikes": """
        customers 100: id, age:age, legacy_customer_id~customers.id, customer_number:far
        cards 30: id, limit:age
        product_types 5: id, name:code
        reports 90: id, pages:age
        items 70: id, price:price
        stores 20: id, opened:day, size:age
        vehicles 40: id, type_id:small, car_id:small, rep_id:small, owner_id:small, seats:small
        orders 200: id, customer_id>customers.id, customer_type_id:small, order_number:small, customers:age
        lines 300: id, item_id>items.id, item_no:small, num_orders:small, store:age, date~stores.opened
        sales 60: id, external_order_id~orders.id, quantity:small, week:age, customer_count:age
    """,
    "counts and positions": """
        users 100: id, age:age
        orders 60: id, total:price
        shops 500: id, num_users~users.id, max_users~users.id, users~users.id, n_user~users.id
        pages 500: id, total_orders~orders.id, sort_order~orders.id, order~orders.id, order_count~orders.id
        banners 500: id, display_order_no~orders.id, target:small, billing_user>users.id
    """,
    "unrelated": """
        weather 50: id, day:day, rain:age
        prices 50: id, day:day, close:price
        survey 80: id, q1:small, q2:small, age:age
    """,
}


@pytest.mark.parametrize("style", SCHEMAS)
@pytest.mark.parametrize("as_text", [False, True])
def test_every_key_is_found_and_no_other(style, as_text):
    tables, keys = build(SCHEMAS[style], seed=as_text)
    keys |= {"customer_details.customer_id=customers.customer_id"} if style == "details" else set()
    tables = {name: table.astype(str) for name, table in reversed(tables.items())} if as_text else tables
    assert keys_of(Graph.from_tables(tables)) == keys


def shop():
    return build("""
        customers 30: id, age:age
        products 20: id, price:price
        orders 90: id, customer_id>customers.id, via~products.id, total:price, note:word
    """)[0]


def pairs(graph, relation):
    return {(graph.ids[x], graph.ids[y]) for x, y in zip(*graph.relations[relation].nonzero(), strict=True)}


@given(st.lists(st.tuples(st.integers(0, 3), st.none() | st.integers(0, 3)), min_size=1, max_size=12))
def test_a_composite_key_joins_as_pandas_does(rows):
    parent = pd.DataFrame([(a, b) for a in range(3) for b in range(3)], columns=["a", "b"])
    child = pd.DataFrame(rows, columns=["x", "y"], dtype="Int64")
    graph = Graph.from_tables({"p": parent, "c": child}, key="c.x+y=p.a+b")
    joined = child.reset_index().merge(parent.reset_index(), left_on=["x", "y"], right_on=["a", "b"])
    sources, targets = graph.relations["c.x+y"].nonzero()
    assert sorted(zip(sources - 9, targets, strict=True)) == sorted(
        zip(joined.index_x, joined.index_y, strict=True)
    )


def test_a_composite_key_is_found():
    tables = build("orders 40: order_id, total:price")[0]
    lines = pd.DataFrame([(x, y, x * y % 7) for x in range(1, 41) for y in (1, 2, 3)])
    tables["lines"] = lines = lines.set_axis(["order_id", "line_no", "qty"], axis=1)
    tables["returns"] = lines.iloc[[0, 1, 5, 9, 9, 30, 31], :2].assign(reason=list("abababa"))
    assert keys_of(Graph.from_tables(tables)) == {
        "lines.order_id=orders.order_id",
        "returns.order_id=orders.order_id",
        "returns.order_id+line_no=lines.order_id+line_no",
    }


def test_a_key_that_names_its_table_in_another_column_is_left_alone():
    tables = build("posts 30: id\nphotos 30: id\ncomments 90: id, parent_id~posts.id")[0]
    tables["comments"]["parent_type"] = ["Post", "Photo"] * 45
    assert keys_of(Graph.from_tables(tables)) == set()


@pytest.mark.parametrize("spell", ["{}.0", "{:05}", " {} "])
def test_a_key_is_found_in_another_spelling_and_beside_markers(spell):
    tables = shop()
    truth = tables["orders"]["customer_id"]
    tables["orders"]["customer_id"] = ["NULL", "0", "999", *map(spell.format, truth[3:])]
    graph = Graph.from_tables(tables)
    assert pairs(graph, "orders.customer_id") == set(zip(range(4, 91), truth[3:], strict=True))
    assert "customers lacks (3) are kept" in graph.summary()


def test_a_marker_that_is_a_key_is_no_gap():
    countries = pd.DataFrame({"country_code": ["NA", "DE", "FR"], "size": [8, 3, 5]})
    people = pd.DataFrame({"id": [1, 2, 3], "country_code": ["NA", "DE", "NULL"]})
    graph = Graph.from_tables({"countries": countries, "people": people})
    assert pairs(graph, "people.country_code") == {("1", "NA"), ("2", "DE")}
    assert graph.find_fields("people.country_code")[0].levels == ["DE", "NA"]


def test_a_key_with_a_repeated_and_a_blank_row_still_joins():
    tables = build("customers 90: id, age:age\norders 200: id, customer_id>customers.id")[0]
    tables["customers"] = pd.concat([tables["customers"], pd.DataFrame({"id": [7, None]})])
    graph = Graph.from_tables(tables)
    assert (graph.n_nodes, graph.relations["orders.customer_id"].nnz) == (292, 200)
    assert "repeat an earlier row's (2) are kept" in graph.summary()


def test_a_stray_word_among_a_counter_s_values_does_not_make_it_telling():
    tables = build("customers 90: id, age:age\nsurvey 200: id:far, years:age")[0]
    tables["customers"]["id"] = ["test", *map(str, range(2, 91))]
    assert keys_of(Graph.from_tables(tables)) == set()


def test_an_amount_that_happens_to_be_distinct_is_no_key():
    graph = Graph.from_tables(build("teams 9: id\nstaff 50: salary:sparse, team_id>teams.id")[0])
    assert graph.sources["staff"].primary_key == ()


def test_a_doubtful_key_is_named_with_the_flag_that_adds_it():
    tables = shop()
    tables["customers"] = tables["customers"][:8]
    graph = Graph.from_tables(tables)
    (key,) = re.findall(r"pass --key (\S+)\.", graph.summary())
    assert (keys_of(graph), keys_of(Graph.from_tables(tables, key=key))) == (set(), {key})


def test_options_add_and_remove_keys_and_tables():
    tables, found = shop(), "orders.customer_id=customers.id"
    assert keys_of(Graph.from_tables(tables, key="Orders.via=products")) == {found, "orders.via=products.id"}
    assert keys_of(Graph.from_tables(tables, no_key="orders.customer_id")) == set()
    assert keys_of(Graph.from_tables(tables, key="orders.customer_id=products.id")) == {
        "orders.customer_id=products.id"
    }
    assert Graph.from_tables(tables, no_table="prod*").type_names == ["customers", "orders"]
    assert Graph.from_tables(tables, table=["orders"], key=found).type_names == ["orders"]


def test_options_take_names_with_any_character():
    tables = {"a.b=c": pd.DataFrame({"k+1,=": [1, 2]}), "a": pd.DataFrame({"b=c.x": [2, 2, 1]})}
    key = "a.b=c.x=a.b=c.k+1,="
    assert keys_of(Graph.from_tables(tables, key=key)) == {key}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"key": "via=products.id"}, "takes TABLE.COLUMN"),
        ({"key": "orders.nope=products.id"}, "no column 'nope'"),
        ({"key": "orders.via=orders.note"}, "repeated in 87 rows"),
        ({"key": "orders.via+total=products.id"}, "as many columns"),
        ({"table": "nope"}, "no table 'nope'"),
        ({"no_table": "*"}, "leave no table"),
        ({"edge_table": "orders"}, "two foreign keys"),
    ],
)
def test_a_wrong_option_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        Graph.from_tables(shop(), **options)


@pytest.mark.parametrize(
    ("columns", "blank", "links"),
    [
        ("user_id>users.id, film_id>films.id", None, True),
        ("user_id>users.id, film_id>films.id", "film_id", True),
        ("user_id>users.id, film_id>films.id, rating:small, created_at:day", None, True),
        ("user_id>users.id, film_id>films.id, rating:small", "rating", False),
        ("user_id>users.id, film_id>films.id, mood:word", None, False),
        ("id, user_id>users.id, film_id>films.id, rating:small", None, True),
        ("id, user_id>users.id, film_id>films.id", "film_id", False),
        ("id, user_id>users.id, film_id>films.id, qty:small, paid:price", None, False),
    ],
)
def test_a_table_is_edges_if_it_only_links_and_has_nothing_to_fill(columns, blank, links):
    tables = build(f"users 30: id, age:age\nfilms 20: id, year:age\nviews 90: {columns}")[0]
    if blank:
        tables["views"].loc[:4, blank] = None
    graph = Graph.from_tables(tables)
    assert ("views" in graph.relations, "views" in graph.type_names) == (links, not links)
    if links and "rating" in columns:
        assert list(graph.edge_values["views"]) == ["rating"]
    forced = Graph.from_tables(tables, **{"node_table" if links else "edge_table": "views"})
    assert ("views" in forced.type_names) == links


def test_reading_changes_neither_the_tables_nor_the_options():
    tables = {name: keyed_frame(frame, name) for name, frame in shop().items()}
    options = {"key": ["orders.via=products"], "link_by": "note"}
    before = repr(tables), repr(options)
    parts = assemble_source(tables, [], options)
    assert (repr(tables), repr(options)) == before
    assert parts.found_options["key"] == ["orders.via=products", "orders.customer_id=customers.id"]


def test_the_baseball_keys(tables_folder):
    graph = read(tables_folder / "baseball")
    assert keys_of(graph) == {
        "Batting.playerID=People.playerID",
        "CollegePlaying.playerID=People.playerID",
        "CollegePlaying.schoolID=Schools.schoolID",
    }
    assert graph.type_names == ["Batting", "People", "Schools"]


def test_the_music_keys_are_found_when_they_are_not_declared(tables_folder):
    declared = read(tables_folder / "music/music.sqlite")
    found = Graph.from_tables({name: table.cells for name, table in declared.sources.items()})
    assert len(keys_of(declared)) == 6
    assert keys_of(found) == keys_of(declared)
    assert (found.adjacency != declared.adjacency).nnz == 0
