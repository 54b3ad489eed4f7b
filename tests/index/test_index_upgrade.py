"""Indexes of release 0.1.0 over files that it read otherwise.

The folder written_by_0.1.0 is a bucket, and never changes. pyarrow wrote its files, and release 0.1.0 ran:

    needle index --index index --data lake --key-column k --dimension month:sorted --covering 'sum(amount)'
    needle index --index waits-index --data waits --key-column k

| File                    | Columns                                          |
| lake/Month=11/a.parquet | k: x; amount: 400; wait: 7 in seconds            |
| lake/month=10/a.parquet | k: x; amount: 30; wait: 90000 in milliseconds    |
| lake/month=9/a.parquet  | k: x, y; Amount: 1, 2; wait: 90, 5 in seconds    |
| waits/a.parquet         | k: 90, 5 in seconds; v: 1, 2                     |
"""

import datetime as dt
from pathlib import Path

import pytest

from support.indexed import IndexedLake

BUCKET = Path(__file__).with_name("written_by_0.1.0")
OLD_ROWS = [
    {"k": "x", "amount": 400, "wait": 7, "Amount": None, "Month": "11", "month": None},
    {"k": "x", "amount": 30, "wait": 90000, "Amount": None, "Month": None, "month": "10"},
    {"k": "x", "amount": None, "wait": 90, "Amount": 1, "Month": None, "month": "9"},
]


class OldIndex(IndexedLake):
    def __init__(self, cli, index):
        self.cli, self.index = cli, index

    def column(self, name, *args):
        return [row[name] for row in self.rows(*args, "--columns", name)]

    def sums(self):
        return [item["sum_amount"] for item in self.json("query", "x", "--covering-only")["covering_values"]]

    def types(self):
        return {column["name"]: column["type"] for column in self.json("stats")["schema"]}


@pytest.fixture
def served(cli, s3, monkeypatch):
    for folder in BUCKET.iterdir():
        s3.add_folder(folder, folder.name)
    for name, value in s3.env().items():
        monkeypatch.setenv(name, value)
    return lambda name: OldIndex(cli, f"{s3.uri}/{name}")


def test_it_answers_as_it_did_until_the_next_build(served):
    index = served("index")
    for change in (["stats"], ["forget", "--key", "y"], ["compact"]):
        index.json(*change)
        assert index.rows("x") == OLD_ROWS
        assert index.sums() == [400, 30, None]
        assert index.column("Amount", "--dimension", "month", "9")[0] == 1
        assert index.json("verify", "--deep")["ok"]


def test_the_next_build_unites_names_and_keeps_folders_as_text(served):
    index = served("index")
    index.json("forget", "--key", "y")
    assert index.json("index")["files_scanned"] == 3
    assert [(row["amount"], row["Month"]) for row in index.rows("x")] == [(400, "11"), (30, "10"), (1, "9")]
    assert list(index.types()) == ["k", "amount", "wait", "Month"]
    assert index.column("wait", "x") == [dt.timedelta(seconds=seconds) for seconds in (7, 90, 90)]
    assert index.sums() == [400, 30, 1]
    assert index.column("amount", "--dimension", "month", "11", "9") == [400, 1]
    assert index.rows("y") == []
    assert index.json("verify", "--deep")["ok"] and not index.json("index")["changed"]


def test_its_folders_become_integers_when_declared_so(served):
    index = served("index")
    index.json("index", "--column-type", "month:int64")
    between = ["--dimension", "month", "--range-start", "9", "--range-end", "10"]
    assert index.column("Month", *between) == [10, 9, 9]


def test_a_key_of_durations_is_still_found_by_its_count(served):
    index = served("waits-index")
    assert index.rows("90") == [{"k": 90, "v": 1}]
    index.json("index")
    assert index.rows("90") == [{"k": dt.timedelta(seconds=90), "v": 1}]
    assert index.json("verify", "--deep")["ok"]


def test_its_keys_of_durations_verify_and_stay_forgotten(served):
    index = served("waits-index")
    assert index.json("verify", "--deep")["ok"]
    index.json("forget", "--key", "5")
    assert "int64 with --column-type" in index.fails("index")
    assert index.rows("90", "5") == [{"k": 90, "v": 1}]
    assert index.json("index", "--column-type", "k:int64")["files_scanned"] == 1
    assert index.rows("90", "5") == [{"k": 90, "v": 1}]
    assert index.json("verify", "--deep")["ok"]
