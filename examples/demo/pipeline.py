"""Something to profile: pystackx record -o profile.html -d 4 -r 1000 -- python3 pipeline.py"""

import json
import re
import sqlite3
import zlib

Rows = list[dict[str, object]]


def load(count: int) -> Rows:
    return [json.loads(json.dumps({"id": i, "text": f"word {i} " * 40})) for i in range(count)]


def count_words(text: str) -> int:
    return len(re.findall(r"\w+", text))


def index(rows: Rows) -> None:
    database = sqlite3.connect(":memory:")
    database.create_function("count_words", 1, count_words)
    database.execute("create table rows (id, text)")
    database.executemany("insert into rows values (:id, :text)", rows)
    database.execute("select count_words(text) as words from rows order by words").fetchall()
    database.close()


def pack(rows: Rows) -> bytes:
    return zlib.compress(repr(rows).encode(), 9)


def main() -> None:
    while True:
        rows = load(3000)
        index(rows)
        pack(rows)


main()
