"""The library trusts nothing that a worker sends. lib/sql/wire.h describes the messages."""

import random
import struct
import sys
from pathlib import Path

import pytest

import needle
from support.sql import tuples

FAILED, DESCRIBE, OPEN, FETCH, SCHEMA, ROWS, DONE = 1, 7, 8, 9, 13, 14, 15
INT, UTF8, LIST, STRUCT = 2, 9, 14, 16


def padded(data):
    return data + bytes(-len(data) % 8)


def message(kind, body=b""):
    return struct.pack("<QQ", kind, len(padded(body))) + padded(body)


def field(kind, name, *children, width=0):
    return bytes([kind, 1, len(name), *name.encode(), width, 0, 0, len(children)]) + b"".join(children)


def column(length, *children, nulls=0, validity=b"", offsets=(), data=b""):
    buffers = (validity, struct.pack(f"<{len(offsets)}i", *offsets), data)
    return b"".join([struct.pack("<5Q", length, nulls, *map(len, buffers)), *map(padded, buffers), *children])


def result(text=None, items=None):
    schema = field(STRUCT, "", field(UTF8, "s"), field(LIST, "l", field(INT, "item", width=1)))
    text = column(2, **{"offsets": [0, 2, 3], "data": "éa".encode(), **(text or {})})
    lists = column(
        2, column(2, data=b"\7\6"), **{"nulls": 1, "validity": b"\1", "offsets": [0, 2, 2], **(items or {})}
    )
    return message(SCHEMA, schema * 2) + message(ROWS, column(2, text, lists)) + message(DONE)


def describe(name):
    return message(DESCRIBE, bytes([0, len(name)]) + name.encode())


def scan(*columns, table=0, number=0):
    return message(
        OPEN, struct.pack("<QQqqQQQ", number, table, -(2**63), 2**63 - 1, 0, len(columns), 0) + bytes(columns)
    )


def fetch(number=0, share=0, slot=2**40):
    return message(FETCH, struct.pack("<3Q", number, share, slot))


@pytest.fixture
def play(tenants, tmp_path, monkeypatch):
    """Runs a tenant's query, to which the worker answers with the given bytes."""
    program = tmp_path / "worker"
    program.write_text(f"#!{sys.executable} -IS\n{Path(__file__).with_name('fake_worker.py').read_text()}")
    program.chmod(0o700)
    monkeypatch.setenv("NEEDLE_SQL_WORKER", str(program))
    monkeypatch.setenv("NEEDLE_DUCKDB_LIB", "unused")

    def run(script):
        (tmp_path / "script").write_bytes(script)
        return tenants.sql("SELECT 1", namespace=3, timeout=20)

    return run


def test_messages_that_break_the_rules_end_the_query(play):
    rows = play(describe("events") + scan(1, 3) + fetch() + fetch() + result())
    assert tuples(rows) == [("é", [7, 6]), ("a", None)] and rows.report["totals"]["rows_scanned"] == 12
    for script in [
        describe("secrets") + scan(0),  # which the scope does not allow, so that no table has an id
        describe("events") + scan(99),
        describe("events") + scan(1, 1),
        describe("events") + scan(1, number=2**40),
        describe("events") + scan(1) + fetch(share=1),
        fetch(),
        message(DONE),
        message(99),
        message(FAILED, b"\0\2ok"),
        result(text={"offsets": [0, 2, 99]}),
        result(text={"offsets": [0, 9, 3]}),
        result(text={"offsets": [-8, 2, 3]}),
        result(text={"offsets": [0, 1, 3]}),
        result(text={"data": b"\xff\xff\xff"}),
        result(items={"offsets": [0, 2, 3]}),
        result(items={"validity": b""}),
        result(items={"validity": b"\3"}),
    ]:
        with pytest.raises(needle.NeedleError, match="sent a bad message"):
            play(script + result())


def test_damaged_messages_give_an_error_or_a_sound_result(play, tmp_path):
    (tmp_path / "hang-up").touch()  # a damaged size would leave the library waiting for more
    whole, outcomes = describe("events") + scan(1, 3) + fetch() + result(), set()
    for seed in range(200):
        draw, script = random.Random(seed), bytearray(whole)
        script[draw.randrange(len(script))] = draw.choice([0, 1, 2, 16, 127, 128, 255])
        try:
            outcomes.add(len(play(script).to_pylist()))
        except needle.NeedleError as error:
            outcomes.add(error.code)
    assert {2, "io_error"} <= outcomes and "timeout" not in outcomes
