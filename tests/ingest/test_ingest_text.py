"""JSON and CSV, clean, bad, and as people save them."""

import csv
import gzip
import io
import json
import random
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

ROWS = [{"k": 1, "full_name": 'Zoë "Z", 😀', "n": 2.5}, {"k": 2, "full_name": "b", "n": None}]
COLUMNS = "k:int64,full_name:utf8,n:float64"
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
CSV = 'k,full_name,n\n1,"Zoë ""Z"", 😀",2.5\n2,b,\n'
TYPES = (
    "k:int64,i:int32,f:float64,d:decimal(38,2),s:utf8,b:binary,u:uuid,ok:bool,day:date,at:timestamp_us,"
    "doc:json,l:list<struct<a:int64,t:list<utf8>>>"
)


def saved(text):
    """One text in the encodings and line ends that people use."""
    texts = [text, text.rstrip("\n"), "\n" + text.replace("\n", "\n \n")]
    texts += [text.replace("\n", end) for end in ("\r\n", "\r", "\r\r\n")]
    return [text.encode() for text in texts] + [text.encode(e) for e in ("utf-8-sig", "utf-16", "utf-32")]


def separated(separator):
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows([ROWS[0].keys(), *(row.values() for row in ROWS)])
    return out.getvalue()


def test_files_as_people_save_them_load_like_clean_ones(target, tmp_path):
    texts = [json.dumps(ROWS), json.dumps(ROWS, indent=2), "\n".join(json.dumps(r, indent=1) for r in ROWS)]
    texts += [*map(separated, ";\t|"), "sep=:\n" + separated(":"), separated(";").replace("2.5", "2,5")]
    texts += [CSV.replace("k,full_name,n", ' K,"Full Name",N '), CSV + ",,\n", CSV.replace("\n", ",\n")]
    texts += ['k, full_name, n\n1, "Zoë ""Z"", 😀", 2.5\n2, b, NULL\n', LINES.replace('"k"', '"K"')]
    files = saved(LINES) + saved(CSV) + [text.encode() for text in texts]
    for number, data in enumerate([*files, b"", b"[ ]", b"k,n\n"]):
        (tmp_path / f"{number}.txt").write_bytes(data)
    target.create(COLUMNS)
    assert target.load(sorted(tmp_path.glob("*.txt"))) == [row for row in ROWS for _ in files]


def test_every_type_is_exact(target):
    target.create(TYPES)
    identifier = uuid.UUID(int=2**127 + 5)
    text = rf"""{{"k":9223372036854775807,"i":-2147483648,"f":0.1,"d":123456789012345678901234567890123456.78,
        "s":"a\u0000\ud83d\ude00\/","b":"AP8=","u":"{identifier}","ok":false,"day":"2024-02-29",
        "at":"2024-01-01T01:00:00.000001+01:00","doc":{{"x": [1.50, 1e999]}},
        "l":[{{"t":["a",null]}},null,{{}}]}}"""
    second = '{"k":"-9223372036854775808","at":5,"s":12.50,"f":-Infinity,"doc":"a","l":[]}'
    low, high = target.load(text.replace("\n", "") + "\n" + second)
    assert high == {
        "k": 2**63 - 1,
        "i": -(2**31),
        "f": 0.1,
        "d": Decimal("123456789012345678901234567890123456.78"),
        "s": "a\0😀/",
        "b": b"\0\xff",
        "u": identifier,
        "ok": False,
        "day": date(2024, 2, 29),
        "at": datetime(2024, 1, 1, microsecond=1, tzinfo=UTC),
        "doc": '{"x": [1.50, 1e999]}',
        "l": [{"a": None, "t": ["a", None]}, None, {"a": None, "t": None}],
    }
    given = {"k": -(2**63), "at": datetime(1970, 1, 1, microsecond=5, tzinfo=UTC), "s": "12.50"}
    assert low == dict.fromkeys(high) | given | {"f": float("-inf"), "doc": '"a"', "l": []}


def test_floats_round_as_python_does(target):
    rng = random.Random(1)
    texts = [f"{rng.randrange(10 ** rng.randint(1, 19))}e{rng.randint(-25, 25)}" for _ in range(3000)]
    texts += [f"{rng.uniform(-1e6, 1e6):.{rng.randint(0, 12)}f}" for _ in range(3000)]
    target.create("k:int64,f:float64")
    rows = target.load("".join(f'{{"k":0,"f":{text}}}\n' for text in texts))
    assert [row["f"] for row in rows] == list(map(float, texts))


def test_a_bad_json_line_is_named(target):
    target.create(TYPES)
    for line, message in [
        (b'{"k":9223372036854775808}', 'column "k": "9223372036854775808" is not a valid int64: out of'),
        (b'{"k":1,"i":1.5}', 'column "i": "1.5" is not a valid int32'),
        (b'{"k":1,"d":0.001}', 'column "d": "0.001" is not a valid decimal(38,2)'),
        (b'{"k":1,"day":"2023-02-29"}', 'column "day": "2023-02-29" is not a valid date: there is no such'),
        (b'{"k":1,"s":{}}', 'column "s": expected utf8, not an object'),
        (b'{"k":1,"s":"\xc0\xaf"}', 'column "s": invalid JSON at character 13: the text is not UTF-8'),
        (rb'{"k":1,"s":"\ud800"}', 'column "s": invalid JSON at character 13: a string has half'),
        (rb'{"k":1,"s":"\x"}', 'column "s": invalid JSON at character 13: a string has an invalid escape'),
        (b'{"k":1,"doc":[01]}', 'column "doc": invalid JSON at character 16'),
        (b'{"k":1,"doc":' + b"[" * 100_000, 'column "doc": invalid JSON at character 214: values are nested'),
        (b'{"k":1,"l":[{"t":"a"}]}', 'column "l[].t": expected an array, not a string'),
        (b'{"k":1,"l":[{"z":1}]}', 'column "l[]": the struct has no member "z"'),
        (b'{"k":1,"k":2}', '"k" is given twice'),
        (b'{"k":null}', 'column "k" is a key, and needs a value'),
        (b'{"k":1,"extra":1}', 'the table has no column "extra"'),
        (b'{"k":1}x{"k":2}', "invalid JSON at character 8: more text follows"),
        (b'{"k":1', "invalid JSON at character 7: the text ends too soon"),
    ]:
        assert f"line 3: {message}" in target.refuses(b'{"k":1}\n\n' + line + b'\n{"k":2}\n')
    assert 'line 4: column "i"' in target.refuses('[\n{"k":1},\n{"k":2,\n"i":"x"}]')
    assert "ends before its array does" in target.refuses('[{"k":1},{"k":2}')
    assert "gzip" in target.refuses(gzip.compress(b"{}"))
    assert "UTF-16" in target.refuses('{"k":1}'.encode("utf-16")[:-1])


def test_files_in_gzip(cli, target, tmp_path):
    target.create("k:int64,s:utf8")
    rng = random.Random(5)
    rows = [{"k": k, "s": rng.randbytes(20).hex()} for k in range(9000)]
    text = "".join(json.dumps(row) + "\n" for row in rows).encode()
    members = b"".join(gzip.compress(part, 1) for part in (text[:11], b"", text[11:300_001], text[300_001:]))
    path = tmp_path / "rows"
    for data, fault in [
        (members[:2], "cut short"),
        (members[:-1], "cut short"),
        (members[: len(members) // 2], "cut short"),
        (members[:-8] + bytes(4) + members[-4:], "damaged"),
        (members + b"more", "damaged"),
    ]:
        path.write_bytes(data)
        assert target.refuses(path) == f"{path}: its gzip data is {fault}"
    path.write_bytes(gzip.compress(b'{"k":1}\n{"k":"x"}'))
    assert f'{path}: line 2: column "k"' in target.refuses(path)

    path.write_bytes(members)
    assert target.load(path) == rows
    (tmp_path / "a.CSV.gz").write_bytes(gzip.compress("k,s\r\n-1,é\r\n".encode("utf-16")))
    assert {"k": -1, "s": "é"} in target.load(tmp_path / "a.CSV.gz")
    cli("ingest", "t", "--lake", target.site.location, input=members)
    assert len(target.rows()) == 2 * len(rows) + 1


def test_a_key_is_refused_with_its_line_or_else_fits_the_index(target):
    target.create("k:utf8,u:utf8", lookup_key="u")
    longest = "\0" * (256 << 10)
    for name in "ku":
        line = json.dumps({"k": "a", "u": "b", name: longest + "x"})
        assert f'line 2: column "{name}" is a key, and may hold at most' in target.refuses("\n" + line)
    assert target.load(json.dumps({"k": longest, "u": longest})) == [{"k": longest, "u": longest}]


def test_a_bad_csv_line_is_named(target):
    target.create(TYPES)
    for text, message in [
        ('k,s\n1,"a\nb"\nx,c\n', 'line 4: column "k": "x" is not a valid int64'),
        ("k,s\r1,a\r2,a,b\r", "line 3: the line has 3 columns, and the header has 2"),
        ("k,s\n1\n", "line 2: the line has 1 column, and the header has 2"),
        ('k,s\n1,"a\n2,b\n', 'line 2: column "s": a quote is never closed'),
        ('k,s\n1,"a"b\n', 'line 2: column "s": text follows a closing quote'),
        ("k,s\n1,é\n".encode("latin-1"), "it is not UTF-8"),
        ("k,s\n1,a\nk,s\n", "line 3: the line repeats the header"),
        ("k,K\n", 'line 1: the header names column "k" twice'),
        ("\nk,extra\n", 'line 2: the table has no column "extra"'),
        (",k\n0,1\n", "line 2: column 1 has a value but no name"),
        ("1,a\n", "line 1: the first line names none of the table's columns"),
        ("k,doc\n1,{a}\n", 'line 2: column "doc": invalid JSON'),
        ("k,day\n1,01/02/2024\n", 'column "day": "01/02/2024" is ambiguous: either the day or the month'),
        ("k,day\n1,31/01/24\n", "is ambiguous: its year"),
        ("k,day\n1,45293\n", "is ambiguous: a number could count days"),
        ("k,at\n1,20240131\n", "is ambiguous: it could be a date without dashes"),
        ("k;f\n1;1,500\n", "is ambiguous: its comma"),
        ("k;i\n1;1.000\n", "is ambiguous: its point"),
        ("k;f\n1;1,23,4.5\n", "is not a valid float64"),
        ("k\n1.23457E+11\n", "is not a valid int64"),
    ]:
        assert message in target.refuses(text)


@pytest.mark.parametrize(
    ("options", "cells"),
    [
        ({}, ["2024/2/13 15:04", "13/02/2024 3:04 PM", "13.2.2024 15:04"]),
        ({}, ["2/13/2024 15:04:00", "Feb 13th 2024 15:04"]),
        ({}, ["13 Feb 2024 15:04", "February 13, 2024, 3:04 pm", "13-FEB-2024 16:04+01:00"]),
        ({"date_order": "dmy"}, ["13/2/2024 15:04"]),
    ],
)
def test_date_spellings(target, options, cells):
    target.create("k:int64,at:timestamp_ms")
    rows = target.load("k;at\n" + "".join(f"1;{cell}\n" for cell in cells), **options)
    assert [row["at"] for row in rows] == [datetime(2024, 2, 13, 15, 4, tzinfo=UTC)] * len(cells)


def test_text_that_may_be_a_date_without_dashes_is_refused_in_every_format(target):
    target.create("k:int64,day:date,at:timestamp_ms")
    for name, text in [("day", "20240131"), ("at", "20240131"), ("at", "19991231235959")]:
        row = {"k": 1, name: text}
        for source in (json.dumps(row), f"k,{name}\n1,{text}", pa.Table.from_pylist([row])):
            assert f'column "{name}": "{text}" is ambiguous' in target.refuses(source)
    rows = target.load('{"k":1,"at":20240131}\n{"k":2,"at":"20240132000"}')
    assert [round(row["at"].timestamp() * 1000) for row in rows] == [20240131, 20240132000]


def test_a_point_is_doubted_in_a_file_with_decimal_commas(target):
    target.create("k:int64,f:float64")
    for first, second in [("1.234", "2,5"), ("1.234,50", "-1.234")]:
        assert f'line 3: column "f": "{second}" is ambiguous' in target.refuses(f"k|f\n1|{first}\n2|{second}")
    target.load("k|f\n1|1.234\n2|1,234.5")
    rows = target.load("k;f\n3;0.125\n4;2,5\n5;1.25")
    assert [row["f"] for row in rows] == [1.234, 1234.5, 0.125, 2.5, 1.25]


def test_options_settle_what_is_ambiguous(target):
    target.create("k:int64,day:date,f:float64,s:utf8,ok:bool")
    target.load('k;day;f;s;ok\n1;01/02/2024;1,500;"";yes\n', date_order="dmy", decimal_comma=True)
    target.load(
        "k~day~f~x~ok\n2~01/02/2024~-1,234.5~?~F\n", date_order="mdy", separator="~", ignore_unknown=True
    )
    rows = target.load('{"x":{"k":[9]},"k":3,"s":" a"}', ignore_unknown=True)
    assert [tuple(row.values()) for row in rows] == [
        (1, date(2024, 2, 1), 1.5, "", True),
        (2, date(2024, 1, 2), -1234.5, None, False),
        (3, None, None, " a", None),
    ]


@pytest.mark.parametrize("form", ["lines", "array", "csv", "utf-16"])
def test_records_survive_chunk_boundaries(target, form):
    rng = random.Random(form)
    texts = ["".join(rng.choices('a"\\,\n {}[]😀', k=rng.randrange(1, 40))) for _ in range(8000)]
    texts[4000] *= 5000
    rows = [{"k": rng.randrange(50), "s": text} for text in texts]

    def saved_as(rows):
        if form == "csv":
            out = io.StringIO()
            csv.writer(out).writerows([("k", "s"), *(row.values() for row in rows)])
            return out.getvalue()
        if form == "array":
            return json.dumps(rows, indent=1)
        return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)

    encoding = "utf-16" if form == "utf-16" else "utf-8"
    target.create("k:int64,s:utf8")
    bad = saved_as([*rows[:7000], {"k": "first", "s": ""}, *rows[7000:], {"k": "second", "s": ""}])
    line = bad[: bad.index("first")].count("\n") + 1
    assert f'line {line}: column "k": "first"' in target.refuses(bad.encode(encoding), memory_mb=1, threads=3)
    loaded = target.load(saved_as(rows).encode(encoding), memory_mb=1, threads=3)
    assert loaded == sorted(rows, key=lambda row: row["k"])
