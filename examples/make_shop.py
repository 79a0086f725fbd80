"""Write shop.sqlite, a made-up shop with gaps: python examples/make_shop.py

Each customer has a hobby, which shapes their age, their plan and what they buy.
"""

import random
import sqlite3
from contextlib import closing

SCHEMA = """
CREATE TABLE categories (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE products (id INTEGER PRIMARY KEY, category_id INTEGER REFERENCES categories, price REAL);
CREATE TABLE customers (id INTEGER PRIMARY KEY, age INTEGER, plan TEXT, lat REAL, lon REAL);
CREATE TABLE purchases (
    customer_id INTEGER REFERENCES customers, product_id INTEGER REFERENCES products, quantity INTEGER
);
"""
# A category, its usual price, and its buyers' usual age, plan and home.
HOBBIES = [
    ("games", 40, 24, "free", (52.5, 13.4)),
    ("cycling", 120, 36, "plus", (48.1, 11.6)),
    ("cooking", 25, 47, "family", (50.9, 7.0)),
    ("garden", 60, 61, "senior", (53.6, 10.0)),
]


def make_shop(path: str = "shop.sqlite") -> dict[str, list[tuple]]:
    """Write the database, which must not exist, and return its rows as they were before the gaps."""
    rng, tables = random.Random(0), {"categories": [], "products": [], "customers": [], "purchases": []}
    tables["categories"] = [(number, hobby[0]) for number, hobby in enumerate(HOBBIES, 1)]
    for product in range(1, 121):
        hobby = rng.randrange(4)
        tables["products"].append(
            (product, hobby + 1, round(HOBBIES[hobby][1] * rng.lognormvariate(0, 0.5), 2))
        )
    for customer in range(1, 401):
        hobby = rng.randrange(4)
        plan = HOBBIES[hobby if rng.random() < 0.85 else rng.randrange(4)][3]
        home = (round(rng.gauss(x, 0.8), 3) for x in HOBBIES[hobby][4])
        tables["customers"].append((customer, max(18, round(rng.gauss(HOBBIES[hobby][2], 5))), plan, *home))
        tastes = [12 if row[1] == hobby + 1 else 1 for row in tables["products"]]
        for product in sorted(set(rng.choices(range(1, 121), tastes, k=rng.randint(3, 10)))):
            tables["purchases"].append((customer, product, rng.randint(1, 3)))
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(SCHEMA)
        for name, rows in tables.items():
            database.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(rows[0]))})", rows)
        database.execute("UPDATE products SET category_id = NULL WHERE id % 3 = 0")
        database.execute("UPDATE customers SET age = NULL, plan = NULL WHERE id % 5 < 2")
    return tables


if __name__ == "__main__":
    make_shop()
