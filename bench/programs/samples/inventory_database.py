import logging
import sqlite3
from dataclasses import astuple, dataclass
from datetime import date, timedelta
from decimal import Decimal

logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")


@dataclass
class Item:
    name: str
    price: str
    expiry: str


items = [Item(f"item{i}", str(Decimal("1.10") * i), str(date(2025, 1, 1) + timedelta(weeks=i))) for i in range(1, 20)]
connection = sqlite3.connect(":memory:")
connection.execute("CREATE TABLE items (name, price, expiry)")
connection.executemany("INSERT INTO items VALUES (?, ?, ?)", map(astuple, items))
for name, price in connection.execute("SELECT name, price FROM items WHERE expiry < '2025-02-01'"):
    logging.info("%s expires soon (%s)", name, price)
