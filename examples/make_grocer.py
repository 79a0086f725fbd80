"""Write grocer/, a made-up grocer's three tables: python examples/make_grocer.py

Each household has a habit, which shapes what it buys. Most households have given no details.
"""

from pathlib import Path

import numpy as np
import pandas as pd

N_HOUSEHOLDS = 400
PURCHASES_EACH = 30
PRODUCTS_EACH = 20
# The usual age of the households with a habit, and the categories that they favour.
HABITS = [
    (27, ["soft drinks", "snacks", "pizza"]),
    (36, ["nappies", "baby food", "milk"]),
    (48, ["vegetables", "fruit", "fish"]),
    (66, ["tea", "biscuits", "cat food"]),
]


def make_grocer(folder: Path = Path("grocer")) -> None:
    rng = np.random.default_rng(0)
    categories = [category for _, favoured in HABITS for category in favoured]
    habit = rng.choice(len(HABITS), N_HOUSEHOLDS, p=[0.35, 0.3, 0.2, 0.15])
    ages = rng.normal(np.array([age for age, _ in HABITS])[habit], 5).round()
    households = pd.DataFrame({"household_id": range(N_HOUSEHOLDS), "age": pd.array(ages, "Int64")})
    households.loc[rng.random(N_HOUSEHOLDS) < 0.6, "age"] = None

    kinds = np.repeat(categories, PRODUCTS_EACH)
    products = pd.DataFrame({"product_id": range(len(kinds)), "category": kinds})

    buyer = rng.integers(N_HOUSEHOLDS, size=N_HOUSEHOLDS * PURCHASES_EACH)
    favoured = 3 * habit[buyer] + rng.integers(3, size=len(buyer))
    category = np.where(
        rng.random(len(buyer)) < 0.45, favoured, rng.integers(len(categories), size=len(buyer))
    )
    product = PRODUCTS_EACH * category + rng.integers(PRODUCTS_EACH, size=len(buyer))
    sales = pd.DataFrame({"sale_id": range(len(buyer)), "household_id": buyer, "product_id": product})

    folder.mkdir(exist_ok=True)
    for name, table in (("households", households), ("products", products), ("sales", sales)):
        table.to_csv(folder / f"{name}.csv", index=False)


if __name__ == "__main__":
    make_grocer()
