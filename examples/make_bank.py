"""Write bank.sqlite, a made-up bank, and tomorrow.sqlite, the same a day later: python examples/make_bank.py

One account in twenty is a fraud. Frauds tend to deposit little and to pay each other.
Only some accounts were ever reviewed, and `fraud` is blank for the others.
"""

import random
import sqlite3
from contextlib import closing
from typing import NamedTuple

SCHEMA = """
CREATE TABLE accounts (id INTEGER PRIMARY KEY, town TEXT, deposit INTEGER, fraud TEXT);
CREATE TABLE transfers (sender_id INTEGER REFERENCES accounts, receiver_id INTEGER REFERENCES accounts);
"""
TOWNS = ["Ashby", "Brook", "Cliff", "Dale", "Eastwick"]
ACCOUNTS_TODAY = 3000
ACCOUNTS_TOMORROW = 3100


class Account(NamedTuple):
    id: int
    town: str
    deposit: int
    is_fraud: bool
    is_reviewed: bool


def make_bank() -> list[Account]:
    """Write both databases, which must not exist, and return the truth about each account."""
    rng = random.Random(0)
    accounts = [make_account(number, rng) for number in range(1, ACCOUNTS_TOMORROW + 1)]
    transfers = make_transfers(accounts, rng)
    write("bank.sqlite", accounts[:ACCOUNTS_TODAY], transfers)
    write("tomorrow.sqlite", accounts, transfers)
    return accounts


def make_account(number: int, rng: random.Random) -> Account:
    is_fraud = rng.random() < 0.05
    usual_deposit = 250 if is_fraud else 500
    return Account(
        id=number,
        town=rng.choice(TOWNS),
        deposit=round(usual_deposit * rng.lognormvariate(0, 0.7)),
        is_fraud=is_fraud,
        is_reviewed=number <= ACCOUNTS_TODAY and rng.random() < 0.6,
    )


def make_transfers(accounts: list[Account], rng: random.Random) -> list[tuple[int, int]]:
    frauds = [account for account in accounts if account.is_fraud]
    by_town = {town: [account for account in accounts if account.town == town] for town in TOWNS}
    transfers = set()
    for sender in accounts:
        for _ in range(rng.randint(2, 6)):
            if sender.is_fraud and rng.random() < 0.3:
                receiver = rng.choice(frauds)
            elif rng.random() < 0.9:
                receiver = rng.choice(by_town[sender.town])
            else:
                receiver = rng.choice(accounts)
            if receiver is not sender:
                transfers.add((sender.id, receiver.id))
    return sorted(transfers)


def write(path: str, accounts: list[Account], transfers: list[tuple[int, int]]) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(SCHEMA)
        for account in accounts:
            label = "yes" if account.is_fraud else "no"
            row = (account.id, account.town, account.deposit, label if account.is_reviewed else None)
            database.execute("INSERT INTO accounts VALUES (?, ?, ?, ?)", row)
        among_accounts = [ends for ends in transfers if max(ends) <= len(accounts)]
        database.executemany("INSERT INTO transfers VALUES (?, ?)", among_accounts)


if __name__ == "__main__":
    make_bank()
