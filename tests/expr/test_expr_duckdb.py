"""Expressions give what DuckDB gives. Each is an alias, compared as text, which shows its type too."""

import random
import re
import sys
import unicodedata

import duckdb
import pyarrow as pa
import pytest

import needle
from support.expressions import COLUMNS, TYPES, Generator, duckdb_query, our_text, quote, random_rows


class Both:
    """The same rows in a managed table and in DuckDB."""

    def __init__(self, folder, rows, types):
        needle.init_lake(folder)
        self.lake = needle.open_lake(folder)
        columns = {"k": "int32 default 0", "id": "int64", **{name: ours for name, (ours, _) in types.items()}}
        self.lake.create_table("t", columns, packing_key="k", sort_key="id")
        self.lake.commit("t", rows)
        self.db = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
        # Its optimizer swaps in a substr for ASCII that treats a window past the text's ends in another way.
        self.db.execute("SET TimeZone = 'UTC'; PRAGMA disable_optimizer")
        self.db.register("given", rows)
        casts = ", ".join(f"{name}::{theirs} AS {name}" for name, (_, theirs) in types.items())
        self.db.execute(f"CREATE TABLE t AS SELECT id, {casts} FROM given")
        self.rows = rows

    def ours(self, text, kind="utf8"):
        self.lake.alter_table("t", add_columns={"e": {"type": kind, "alias": text}})
        values = pa.table(self.lake.scan("t", columns=["e"]))["e"].to_pylist()
        self.lake.alter_table("t", drop_columns=["e"])
        return values

    def differences(self, template):
        template = f"CAST(({template}) AS VARCHAR)"
        ours = our_text(template)
        wanted = [value for (value,) in self.db.execute(duckdb_query(template, "t")).fetchall()]
        used = [name for name in self.rows.column_names if re.search(rf"\b{name}\b", ours)]
        return [
            f"{ours} gives {got!r}, not {value!r}, for {self.rows.select(used).slice(row, 1).to_pylist()}"
            for row, (got, value) in enumerate(zip(self.ours(ours), wanted, strict=True))
            if got != value
        ][:1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.lake.close()
        self.db.close()


def awkward(folder, seed, count):
    types = {name: (ours, theirs) for name, (_, ours, _, theirs, _) in COLUMNS.items()}
    return Both(folder, random_rows(random.Random(seed), count), types)


def texts(folder, values):
    return Both(folder, pa.table({"id": range(len(values)), "s": values}), {"s": ("utf8", "VARCHAR")})


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(n, marks=pytest.mark.long) for n in range(2, 12))])
def test_random_expressions(tmp_path, seed):
    rng = random.Random(seed)
    generator, kinds = Generator(rng), [*TYPES, "int", "decimal", "float", "bool", "bool", "text", "text"]
    with awkward(tmp_path, seed, 60) as both:
        found = [both.differences(generator.expression(rng.choice(kinds), 1 + n % 3)) for n in range(250)]
    assert not any(found), "\n".join(line for lines in found for line in lines)


def test_syntax_and_precedence(tmp_path):
    cases = [
        "1 + 2 * 3 - 4 / 8 % 3", "7 - 2 - 1", "2 * 7 // 4", "-7 // 2", "-7 % 3", "- - 2", "-2.5::INT", "+m",
        "1--2\n+3", "'a' || 1 + 2 || 'b'", "NOT b AND b OR NOT b", "NOT i > 0", "i > 0 IS NULL",
        "i BETWEEN 0 AND 5 AND b", "i IN (1, 0) = b", "s || 'x' = 'ax'", "i NOT BETWEEN -5 AND 5", '"i" == I',
        "'it''s'", "1_000.5", "1.e2", "00.50", "9223372036854775807", "-9223372036854775808",
        "123456789012345678901234567890123456789012.5", "i + NULL", "NULL", "NULL IS NULL", "NULL AND b",
        "NULL OR b", "NULL = NULL", "s || NULL", "lower(NULL)", "x || x", "i = '1'", "dt < '1970-01-02'",
        "ms < '1969-12-31 23:59:59.9994'", "u > '80000000-0000-0000-0000-000000000000'", "coalesce(i, '5')",
        "coalesce(m, l, d)", "coalesce(dt, us)", "coalesce(w, 1::DECIMAL(38,0))", "coalesce(b, 'yes')",
        "json_extract(j, '$.a') = 0", 'json_extract(j, \'$.a\') = \'"12"\'', "json_extract(j, 0)",
        "json_extract(j, -1)", "d::DOUBLE PRECISION", "dt::TIMESTAMP WITH TIME ZONE", "i::NUMERIC",
        "m::DECIMAL(5)", "us::TIMESTAMP::TIMESTAMP_MS", "date_trunc('DAYS', ms)",
        "date_trunc('millennium', dt)", "substring(s, 2)", "40 + dt", "m::JSON", "n::JSON", "us::JSON",
        "DATE '0001-01-01' - 1", "DATE '9999-12-31' + 1", "'0044-03-15 (BC) 12:00:00'::TIMESTAMP",
        "u::BLOB::UUID", "i + l % 2 * d", "'-Inf'::DOUBLE", "-.5::DECIMAL(3,3)",
    ]  # fmt: skip
    with awkward(tmp_path, 0, 300) as both:
        assert [line for case in cases for line in both.differences(f"«{case}»")] == []


def test_case_of_every_character(tmp_path):
    known = [chr(n) for n in range(1, sys.maxunicode) if unicodedata.category(chr(n))[0] != "C"]
    with texts(tmp_path, ["".join(known[n : n + 50]) for n in range(0, len(known), 50)]) as both:
        assert both.differences("lower(s) || upper(s) || length(s)") == []


def test_every_window_of_substr(tmp_path):
    with texts(tmp_path, ["", "a", "abc", "aé日👩"]) as both:
        for start in range(-6, 7):
            windows = ", '|', ".join(f"substr(s, {start}, {length})" for length in range(-6, 7))
            assert both.differences(f"concat(substr(s, {start}), '|', {windows})") == []


def test_floats_as_text(tmp_path):
    rng, count = random.Random(0), 30_000
    ordinary = [rng.uniform(-1, 1) * 10 ** rng.randint(-3, 14) for _ in range(count)]
    bits = pa.array([rng.getrandbits(64) for _ in range(count)], pa.uint64()).view(pa.float64())
    rows = pa.table({"id": range(count), "d": ordinary, "bits": bits})
    with Both(tmp_path, rows, dict.fromkeys(["d", "bits"], ("float64", "DOUBLE"))) as both:
        for case in [
            "d",
            "bits",
            "d::FLOAT",
            "CAST(bits AS FLOAT)",
            "d::JSON",
            "CAST(d AS DECIMAL(18,4))::FLOAT",
        ]:
            assert both.differences(case) == []


def test_odd_text_is_cast_alike(tmp_path):
    numbers = [
        "1__0", "_1", "1_", "1_0.0_1", "1e1_0", "-0x1", "0x", "0XfF", "0b2", "0x_1", "- 1", "1 2", "1e+2",
        "1E-400", "0e999", "00012", "-0", "-.5", ".", "1.e1", ".e1", "\t7\n", "1,5", "-Infinity_", "NAN",
        "0.49999999999999999999999", "2147483647.4", "2147483647.5", "-2147483648.5", "1" * 50, "1e", "1e+",
    ]  # fmt: skip
    clocks = [
        "T10:00", " 10:00:00+01", " 10:00:00-0130", " 10:00:00+01:00:30", " 10:00:00+1", " 10:00:00 UTC",
        "t10:00:00", " 10:00:00z", "  10:00:00", " 10:00:60", " 24:00:01", " 10", " 10:00:00.", " 10:00:00,5",
        " 10:00:00 x y", "1", "x",
    ]  # fmt: skip
    times = [
        " 2024-03-05", "2024-13-01", "2024-00-10", "2024-03/05", "2024 03 05", "4-03-05", "-0044-03-15",
        "12024-03-05", "+2024-03-05", "EPOCH", "2024-03", *("2024-03-05" + clock for clock in clocks),
    ]  # fmt: skip
    with texts(tmp_path, numbers + times) as both:
        kinds = ["INTEGER", "BIGINT", "DECIMAL(9,2)", "DOUBLE", "DATE", "TIMESTAMPTZ"]
        assert [line for kind in kinds for line in both.differences(f"CAST(s AS {kind})")] == []
        instants = both.ours("TRY_CAST(s AS TIMESTAMPTZ)::TIMESTAMP::TEXT")
        for kind in ("TIMESTAMP", "timestamp_ms", "timestamp_us"):
            assert both.ours(f"TRY_CAST(s AS {kind})::TEXT") == instants


def test_odd_json(tmp_path):
    documents = [
        "", " ", "{", '{"a":1} x', '{"a":1,"a":2}', '{"a":[1,2,],}', '{"a":[,]}', '{"a":NaN}',
        '{"a":[-Infinity,inf]}', '{"a":01}', '{"a":1.}', '{"a":-}', '{"a":-0}', '{"a":-0.0}', '{"a":1E2}',
        '{"a":1e999}', '{"a":1e-999}', "{'a':1}", '{"a":[1e20,1e21,-1.5e16,1e-5,-1.25e-6,1e-7]}',
        '{"\\u0061":"\\ud83d\\ude00\\/\\u0000"}', '{"a":"\\ud800"}', '{"a":"\t"}', '{"a":nul}',
        '{"a":{"b":[{}, [], ""]}}', '{"a/b":1,"m~n":2,"":3,"0":4,"a\\"b":5}', '["x",{"a":1}]',
    ]  # fmt: skip
    paths = [
        "$",
        "$.a",
        "$.a[1]",
        "$.a[#]",
        "$.a.b[-1]",
        "",
        "/",
        "/0",
        "/00",
        "/a~1b",
        "/m~0n",
        "/m~n",
        "0",
        '$."a\\"b"',
    ]
    with texts(tmp_path, documents) as both:
        for path in map(quote, paths):
            assert both.differences(f"«json_extract(s, {path})»") == []
            assert both.differences(f"«json_extract_string(s, {path})»") == []
        assert both.differences("CAST(s AS JSON)") == []
        # A json column holds only what every reader accepts.
        stored = both.ours("json_extract(s, '$.a')", "json")
        assert (stored[5], stored[7], stored[8]) == ("[1,2]", None, None)


def test_results_have_their_declared_type(tmp_path):
    with awkward(tmp_path, 1, 600) as both:
        for name, (_, ours, *_) in COLUMNS.items():
            given = pa.table(both.lake.scan("t", columns=[name]))[name].to_pylist()
            assert repr(both.ours(f"coalesce(NULL, {name})", ours)) == repr(given)
        for text, ours, theirs in [
            ("d", "int32", "INTEGER"),
            ("n", "decimal(9,1)", "DECIMAL(9,1)"),
            ("us", "date", "DATE"),
        ]:
            wanted = both.db.execute(f"SELECT TRY_CAST({text} AS {theirs}) FROM t ORDER BY id").fetchall()
            assert both.ours(text, ours) == [value for (value,) in wanted]
