"""The five output formats, checked by Python's own parsers and by pyarrow."""

import csv
import decimal
import io
import json
import math
import random
import unicodedata

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.random_data import SCALAR_TYPES, random_schema, random_table, seeds
from support.rows import cat, plain
from support.spelling import as_json


@pytest.fixture
def show(cli, tmp_path):
    def run(columns, form, *args):
        pq.write_table(pa.table(columns), tmp_path / "rows.parquet")
        return cli("cat", tmp_path / "rows.parquet", "--format", form, *args).stdout

    return run


def parse(text):
    return json.loads(text, parse_float=decimal.Decimal, parse_constant=pytest.fail)


@pytest.mark.parametrize("seed", seeds(6, 100))
def test_formats_agree_on_random_rows(show, seed):
    rng = random.Random(seed)
    every_scalar = pa.schema([(str(kind), kind) for kind in SCALAR_TYPES])
    table = random_table(rng, random_schema(rng, 10) if seed % 2 else every_scalar, 300)
    rows = plain(table.to_struct_array())
    expected = [as_json(row, pa.struct(table.schema)) for row in rows]
    embedded = [as_json(row, pa.struct(table.schema), embed=True) for row in rows]

    assert parse(show(table, "json")) == {"rows": expected}
    assert [parse(line) for line in show(table, "jsonl").split("\n")[:-1]] == embedded
    assert show(table, "table").count("\n") == len(rows) + 2
    header, *lines = csv.reader(io.StringIO(show(table, "csv", "--raw-csv"), newline=""))
    assert header == table.column_names
    for cells, row, nested in zip(lines, expected, embedded, strict=True):
        for cell, (name, value) in zip(cells, row.items(), strict=True):
            assert cell == (value or "") if isinstance(value, str | None) else parse(cell) == nested[name]


def test_no_rows_is_still_valid_output(cli, show, tmp_path):
    table = pa.table({"a": pa.array([], pa.int8()), "b": pa.array([], pa.list_(pa.string()))})
    assert show(table, "json") == '{"rows":[]}\n'
    assert show(table, "jsonl") == ""
    assert show(table, "csv") == "a,b\r\n"
    assert show(table, "table") == "a  b\n-  -\n"
    assert cat(cli, tmp_path / "rows.parquet").equals(table)


def test_csv_tells_null_from_empty_and_quotes(show):
    texts = [None, "", 'a"b', "a,b", "a\nb", "a;b", "plain"]
    assert show({"t": texts, "n": [1] * 7}, "csv").split("\r\n") == [
        *("t,n", ",1", '"",1', '"a""b",1', '"a,b",1', '"a\nb",1', '"a;b",1', "plain,1", ""),
    ]


@pytest.mark.parametrize("start", "=+-@\t\r")
def test_csv_keeps_formulas_as_text(show, start):
    formula = start + 'SUM(1,"2")'
    columns = {
        formula: [formula],
        "n": [-1],
        "f": [-math.inf],
        "d": [decimal.Decimal("-1.5")],
        "b": [b"\xf8"],
    }

    def cells(*args):
        return list(csv.reader(io.StringIO(show(columns, "csv", *args), newline="")))

    assert cells() == [["'" + formula, *"nfdb"], ["'" + formula, "-1", "-Infinity", "-1.5", "'+A=="]]
    assert cells("--raw-csv") == [[formula, *"nfdb"], [formula, "-1", "-Infinity", "-1.5", "+A=="]]


def test_table_aligns_by_terminal_cells(show):
    assert show({"name": ["日本語", "e\u0301", None], "n": [1, 200, None], "end": list("abc")}, "table") == (
        "name       n  end\n------  ----  ---\n日本語     1  a\ne\u0301        200  b\nNULL    NULL  c\n"
    )


def test_table_escapes_what_a_terminal_would_obey(show):
    hostile = "\x1b[2J\n\t\x01\x7f\x9b\u202e\u2066"
    text = show({hostile: [hostile], "list": [[hostile]]}, "table")
    assert text.count(r"\x1b[2J\n\t\x01\x7f\u009b\u202e\u2066") >= 1
    assert text.count("\n") == 3
    assert not {unicodedata.category(c) for c in text.replace("\n", "")} & {"Cc", "Cf"}


def test_text_that_is_not_utf8_stays_printable(show):
    column = {"t": pa.array([b"a\xff\xc3"]).view(pa.string())}
    assert show(column, "table").endswith("a\\xff\\xc3\n")
    assert parse(show(column, "jsonl")) == {"t": "a\ufffd\ufffd"}


def test_table_cuts_nothing_after_it_has_chosen_widths(show):
    texts = ["a"] * 2000 + ["long " * 100]
    lines = show({"t": texts, "n": [7] * 2001}, "table").splitlines()
    assert lines[2:] == [f"{text}  7" for text in texts]
