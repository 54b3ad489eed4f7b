"""What people and programs leave in files: titles, stray quotes, amounts, encodings and extra columns."""

import csv
import io
import json
import logging
from datetime import date, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle
from support.daemon import Daemon


def test_a_title_is_skipped_with_a_warning(target, caplog):
    target.create("k:int64,s:utf8")
    titles = ["Signups, week 5\n\n", "k\n", '5" disks;;\n;;\n', "Report,1\nk,2\n\n", "a\r\nb\r\n"]
    for count, title in enumerate(titles, 1):
        caplog.clear()
        with caplog.at_level(logging.WARNING):
            assert target.load(title + "k;s\n1;a\n") == [{"k": 1, "s": "a"}] * count
        assert "skipped the title above the header" in caplog.text
    assert "line 4" in target.refuses("Title\n\nk,s\nx,a\n")
    assert "names none" in target.refuses("1,a\n2,b\nk,s\n3,c\n")


def test_a_row_is_not_taken_for_the_header(target):
    target.create("k:utf8,s:utf8,u:utf8")
    assert [row["k"] for row in target.load("k,x,y\na,b,c\nk2,s,u\n", ignore_unknown=True)] == ["a", "k2"]


def test_objects_with_nothing_between_them(target):
    target.create("k:int64")
    target.load('{"k":1}{"k":2} {"k":3}')
    rows = target.load('{"k":4},\n{"k":5}{"k":6}\n')
    assert sorted(row["k"] for row in rows) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("separator", "\t|")
def test_stray_quotes_merge_no_rows(target, separator):
    target.create("k:int64,s:utf8,n:int32")
    text = 'k~s~n\n1~"open~1\n2~plain~2\n3~disk 5"~3\n'.replace("~", separator)
    for options in ({}, {"bad_rows": True}):
        assert "line 2: a quote here and one further down" in target.refuses(text, **options)
    assert [row["s"] for row in target.load(text, quoting="none")] == ['"open', "plain", 'disk 5"']
    assert len(target.load(text, quoting="csv")) == 4
    assert len(target.load('k~s~n\n9~"two\nlines"~1\n'.replace("~", separator))) == 5


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (
            [
                "-$1,234.50",
                "($1,234.50)",
                "$-1,234.5",
                "$(1,234.50)",
                "1,234.50-",
                "\u22121234.5",
                "-1'234.50",
            ],
            {},
        ),
        (["-1.234,50 €", "-1 234,5", "-1\u00a0234,50\u00a0€", "€ -1234,500", "-1,2345E+3"], {}),
        (["-1.234,5", "-1234,500"], {"decimal_comma": True}),
    ],
)
def test_amounts(target, cells, options):
    target.create("k:int64,d:decimal(9,2)")
    rows = target.load("k;d\n" + "".join(f"1;{cell}\n" for cell in cells), **options)
    assert [row["d"] for row in rows] == [Decimal("-1234.5")] * len(cells)


def test_three_digits_after_a_mark(target):
    target.create("k:int64,f:float64")
    for cell in ("1.200", "1,200", "-12.000", "$1,200"):
        assert "--decimal-comma" in target.refuses(f"k;f\n1;{cell}")
    target.load("k;f\n1;1.200\n2;1,200", decimal_comma=True)
    target.load("k;f\n3;1.200\n4;1,200", decimal_point=True)
    rows = target.load("k;f\n5;0,125\n6;1.200.000\n7;1234.500")
    assert [row["f"] for row in rows] == [1200, 1.2, 1.2, 1200, 0.125, 1_200_000, 1234.5]
    assert "both decimal commas and decimal points" in target.refuses(
        "k;f\n1;1.200\n2;1.5", decimal_comma=True
    )
    assert "two currencies" in target.refuses("k;f\n1;$5\n2;5 €")
    assert "remove the sign" in target.refuses("k;f\n1;5%")
    for cell in ("1 2", "$", "(-5)", "1,2,3", "1.2.3", "--5"):
        assert "is not a valid" in target.refuses(f"k;f\n1;{cell}")


def test_a_column_has_one_date_order(target):
    target.create("k:int64,a:date,b:date")
    far_apart = "k,a\n1,13/01/2026\n" + "1,2026-01-01\n" * 20_000 + "1,01/14/2026\n"
    for options in ({}, {"bad_rows": True}, {"memory_mb": 1, "threads": 2}):
        assert "the day first and dates with the month first" in target.refuses(far_apart, **options)
    assert "the month first" in target.refuses("k,a\n1,02.01.2026\n1,01/14/2026\n")
    assert target.load("k,a,b\n1,13/01/2026,01/14/2026") == [
        {"k": 1, "a": date(2026, 1, 13), "b": date(2026, 1, 14)}
    ]


def test_a_blank_makes_no_other_key_in_silence(target):
    target.create("k:utf8,u:utf8,s:utf8", lookup_key="u")
    for row in ("acme ,ann,", " acme,ann,", "acme,ann\u00a0,", "acme,ann\t,"):
        assert "has a blank around it" in target.refuses(f"k,u,s\n{row}")
    for source in (b'k,u\n"acme ",ann', b'{"k":"acme ","u":"ann"}', pa.table({"k": ["acme "], "u": ["ann"]})):
        assert target.lake.ingest("t", source)["padded_keys"]
    assert "padded_keys" not in target.lake.ingest("t", b"k,u,s\nacme,ann, text ")


@pytest.mark.parametrize(
    ("name", "word"),
    [("windows-1252", "André €"), ("latin-1", "André"), ("utf-16-be", "😀é"), ("shift_jis", "日本語")],
)
def test_encodings_are_named_and_not_guessed(target, name, word):
    target.create("k:int64,s:utf8")
    count = 3000
    for text in ("k,s\n" + f"1,{word}\n" * count, f'{{"k":1,"s":"{word}"}}\n' * count):
        assert "--encoding" in target.refuses(text.encode(name))
        target.load(text.encode(name), encoding=name, memory_mb=1)
    target.load(f"k,s\n1,{word}".encode("utf-16"), encoding=name)
    rows = target.load(io.StringIO(f"k,s\n1,{word}"), encoding=name)
    assert [row["s"] for row in rows] == [word] * (2 * count + 2)


def test_files_of_keys_and_specs_are_decoded_alike(cli, target):
    target.create("k:utf8")
    target.load("k\nAndré")
    lake = ("--lake", target.site.location)
    query = ("query", "--table", "t", "--keys-file", "-", "--format", "jsonl", *lake)
    keys = "André\n".encode("cp1252")
    assert "--encoding" in cli.fails(*query, input=keys)
    assert json.loads(cli(*query, "--encoding", "cp1252", input=keys).stdout) == {"k": "André"}
    spec = '{"name": "u",\n "columns": "k:utf8"\n "packing_key": "k"}'.encode("utf-16")
    assert "line 3, column 14: '}' expected" in cli.fails("table", "create", "--file", "-", *lake, input=spec)


def test_bad_encodings(target):
    target.create("k:int64,s:utf8")
    for name in ("nonesuch", "", "ascii//IGNORE"):
        assert "there is no encoding" in target.refuses("k\n1", encoding=name)
    assert "line 3: the text is not valid ascii" in target.refuses("k,s\n1,a\n1,é", encoding="ascii")
    assert "--encoding" in target.refuses("k,é\n".encode("latin-1"))


def test_what_is_ignored_is_named(cli, target):
    target.create("k:int64,s:struct<a:int32>")
    row = {"k": 1, "z": 1, "s": {"a": 1, "b": 2}}
    for source in (json.dumps(row).encode(), pa.Table.from_pylist([row])):
        assert target.lake.ingest("t", source, ignore_unknown=True)["ignored"] == ["s.b", "z"]
    assert target.lake.ingest("t", b",k,z\n0,1,", ignore_unknown=True)["ignored"] == ["(column 1)", "z"]
    done = cli("ingest", "t", "--lake", target.site.location, "--ignore-unknown", input=json.dumps(row))
    assert '"s.b", "z"' in done.stderr


def test_parquet_as_writers_leave_it(target, tmp_path):
    target.create("k:int64,s:utf8,day:date,l:list<int32>")
    files = [
        pa.table({"k": pa.array([], pa.bool_()), "other": pa.array([], pa.utf8())}),
        pa.table({"K": [1], "S": pa.array([None], pa.float64()), "l": pa.array([None], pa.int32())}),
        pa.table(
            {
                "k": [b"2"],
                "s": ["é".encode()],
                "day": [b"2024-01-31"],
                "l": pa.array([[]], pa.list_(pa.bool_())),
            }
        ),
    ]
    for number, table in enumerate(files):
        pq.write_table(table, tmp_path / f"{number}.parquet")
    assert target.load(sorted(tmp_path.glob("*.parquet"))) == [
        {"k": 1, "s": None, "day": None, "l": None},
        {"k": 2, "s": "é", "day": date(2024, 1, 31), "l": []},
    ]
    assert 'row 2: column "s": float64 cannot be' in target.refuses(pa.table({"k": [1, 2], "s": [None, 0.5]}))


@pytest.mark.parametrize(
    "text",
    [
        'k,s\n1,a\nx,"b\nb"\n3,c\nx,d\n',
        "sep=:\rk:s\r1:a\rx:b\r3:c\rx:d",
        "k; s\r\n1; a\r\nx; b\r\n3; c\r\nx; d\r\n",
        '{"k":1,"s":"a"}\n{"k":"x","s":"b"}{"k":3}\n {"k":"x"}',
        '[{"k":1},\n{"s":"b",\n"k":"x"},{"k":3},{"k":"x"}]',
    ],
)
def test_bad_rows_can_be_mended_and_loaded(target, tmp_path, text):
    target.create("k:int64,s:utf8")
    path = tmp_path / "bad"
    report = target.lake.ingest("t", text.encode(), bad_rows=path)
    assert (report["rows"], report["bad_rows"], report["bad_rows_files"]) == (2, 2, [str(path)])
    assert path.read_bytes().count(b"is not a valid int64") == 2
    assert target.lake.ingest("t", path, bad_rows=True)["bad_rows"] == 2
    assert [row["k"] for row in target.load(path.read_bytes().replace(b"x", b"9"))] == [1, 3, 9, 9]


def test_each_bad_row_keeps_its_line_and_text(target, tmp_path):
    target.create("k:int64,s:utf8,c:int32 materialized s::INT")
    faults = ["x,1", "1", "1,2,3", '1,"2"3', "1,y", ",1"]
    lines = [faults[n // 1000 % 6] if n % 1000 == 999 else f"{n},1" for n in range(30_000)]
    source, path = tmp_path / "a.csv", tmp_path / "bad.csv"
    source.write_text("k,s\n" + "\n".join(lines))
    assert target.lake.ingest("t", source, bad_rows=path, memory_mb=1, threads=3)["rows"] == 29_970
    header, *kept = path.read_text().splitlines()
    assert header == "_bad_row,k,s"
    for n, line in zip(range(999, 30_000, 1000), kept, strict=True):
        assert next(csv.reader([line]))[0].startswith(f"{source}: line {n + 2}: ") and line.endswith(
            '",' + lines[n]
        )


def test_the_file_of_bad_rows(cli, target, tmp_path):
    target.create("k:int64")
    for name, text in [("a", "k\n1\nx"), ("b", "k\ny"), ("c", '{"k":\n{"k":2}\n5'), ("d", 'k\nx\n"open\n1')]:
        (tmp_path / name).write_text(text)
    path = tmp_path / "bad"
    assert "never closed" in target.refuses([tmp_path / "a", tmp_path / "d"], bad_rows=path)
    assert not path.exists()
    at = ("--lake", target.site.location, "--bad-rows", path)
    done = cli("ingest", "t", *(tmp_path / name for name in "abc"), *at)
    assert f"Set aside 4 bad rows in {path}, {path}.2." in done.stdout
    before = path.read_bytes()
    assert "exists" in target.refuses(tmp_path / "a", bad_rows=path)
    assert (path.read_bytes(), len(target.rows())) == (before, 2)


def test_over_http(target):
    target.create("k:int64,s:utf8,at:timestamp_ms")
    body = '{"k":1,"s":"é","at":1704067200,"z":0}\n{"k":"x"}'.encode("latin-1")
    with Daemon("--lake", target.site.location) as daemon:
        path = "/api/ingest?table=t&epoch_unit=s&encoding=latin1&ignore_unknown=1&bad_rows=1"
        report = daemon.request("POST", path, body).json()
    assert (report["ignored"], json.loads(report["bad_rows_text"])["k"]) == (["z"], "x")
    assert [(row["s"], row["at"].year) for row in target.rows()] == [("é", 2024)]


def test_hive_folders_give_the_columns_that_a_file_lacks(cli, target, tmp_path):
    target.create("k:utf8,day:date,n:int64")
    folder = tmp_path / "K=a%2Fb" / "other=1" / "day=2024-01-31"
    folder.mkdir(parents=True)
    pq.write_table(pa.table({"n": [1]}), folder / "a.parquet")
    (folder / "b.csv").write_text("n\n2")
    (folder / "c.json").write_text('{"n":3}\n{"day":1,"n":4,"DAY":null}')
    (tmp_path / "d.csv").write_text("k,n\nz,5")
    paths = [path.relative_to(tmp_path) for path in sorted(folder.iterdir())]
    cli("ingest", "t", *paths, "d.csv", "--lake", target.site.location, cwd=tmp_path)
    day = date(2024, 1, 31)
    wanted = [("a/b", day, 1), ("a/b", day, 2), ("a/b", day, 3), ("a/b", day, 4), ("z", None, 5)]
    assert [tuple(row.values()) for row in target.rows()] == wanted
    assert "only rows of" in target.refuses(folder / "a.parquet", namespace="z")
    folder = folder.rename(folder.with_name("day=soon"))
    assert "the folder day=" in target.refuses(folder / "b.csv")


def write_each_format(folder, row):
    """Writes one row as Parquet, CSV and JSON."""
    folder.mkdir(parents=True)
    pq.write_table(pa.Table.from_pylist([row]), folder / "a.parquet")
    (folder / "b.csv").write_text(",".join(row) + "\n" + ",".join(map(str, row.values())))
    (folder / "c.json").write_text(json.dumps(row))
    return sorted(folder.iterdir())


@pytest.mark.parametrize(
    ("folders", "wanted"),
    [
        ("city=a%2Fb+c%2541", "a/b+c%41"),
        ("CITY=upper", "upper"),
        ("city=exact/CITY=upper", "exact"),
        ("city=outer/city=inner", "inner"),
        ("city=__HIVE_DEFAULT_PARTITION__", None),
        ("city=", ""),
        ("city=far/plain", "own"),
        ("city=far/other=1", "far"),
    ],
)
def test_a_hive_folder_outranks_a_column_as_in_an_index(cli, target, tmp_path, folders, wanted):
    target.create("k:int64,city:utf8")
    folder = tmp_path / "data" / folders
    paths = write_each_format(folder, {"k": 1, "city": "own"})
    names = [path.name for path in paths]
    cli("ingest", "t", *names, "--lake", target.site.location, cwd=folder)
    assert target.rows() == [{"k": 1, "city": wanted}] * 3
    index = tmp_path / "index"
    cli("index", "--data", names[0], "--index", index, "--key-column", "k", cwd=folder)
    with needle.open(index) as opened:
        assert pa.table(opened.lookup(1)).column("city").to_pylist() == [wanted]


def test_a_hive_folder_has_the_type_of_its_column(cli, target, tmp_path):
    target.create("k:int64,yes:bool,no:bool,day:date,j:json,t:int64", time_column="t")
    folder = tmp_path / "yes=true/no=false/day=20240131/j=[1]/t=1700000000"
    paths = write_each_format(folder, {"k": 1, "yes": "?", "no": "?", "day": "?", "j": "?", "t": "?"})
    cli("ingest", "t", *paths, "--lake", target.site.location, "--epoch-unit", "s")
    wanted = {"k": 1, "yes": True, "no": False, "day": date(2024, 1, 31), "j": "[1]", "t": 1700000000000}
    assert target.rows() == [wanted] * 3
    for path in write_each_format(tmp_path / "j=[1", {"k": 1}):
        assert "the folder j=" in target.refuses(path)


def test_a_hive_folder_lets_no_tenant_write_for_another(cli, target, tmp_path):
    target.create("k:utf8,n:int64")
    for path in write_each_format(tmp_path / "k=theirs", {"k": "mine", "n": 1}):
        assert "only rows of" in target.refuses(path, namespace="mine")
    for path in write_each_format(tmp_path / "k=__HIVE_DEFAULT_PARTITION__", {"k": "theirs", "n": 1}):
        assert 'column "k"' in target.refuses(path, namespace="mine")
    paths = write_each_format(tmp_path / "k=mine", {"k": "theirs", "n": 1})
    cli("ingest", "t", *paths, "--lake", target.site.location, "--namespace", "mine")
    assert target.rows() == [{"k": "mine", "n": 1}] * 3


def test_quotes_that_a_writer_adds_anyway_keep_no_blank_in_a_key(target):
    target.create("k:utf8,s:utf8")
    slips = [
        '"k","s"\n"acme ",',
        'k,s\n"acme ","x"',
        'k,s\n"Acme, Inc. ",x',
        'k,s\n"acme\n",x',
        'k;s\n"5"" disk ";x',
    ]
    for text in slips:
        assert "has a blank around it" in target.refuses(text)
    for blank in "\u3000\u200b\u202f\ufeff":
        assert "has a blank around it" in target.refuses(f"k,s\né{blank},x")
        assert "has a blank around it" in target.refuses(f"k,s\n{blank}é,x")
    assert target.load(slips[0], quoting="csv") == [{"k": "acme ", "s": None}]
    assert len(target.load('k,s\n"acme ","a, b"\nvoilà,x')) == 3


def test_titles_in_brackets_and_in_other_scripts(target, caplog):
    target.create("k:int64")
    with caplog.at_level(logging.WARNING):
        assert target.load("[Export]x" + "é" * 50 + "\n\nk\n1\n") == [{"k": 1}]
    assert 'é"' in caplog.text


def test_joined_objects_may_span_lines(target):
    target.create("k:int64,s:utf8")
    target.load('{"k":1,\n "s":"a"}{"k":2,\n "s":"b"}')
    assert sorted(row["k"] for row in target.load('{"k":3}{\n "k":4\n}')) == [1, 2, 3, 4]


@pytest.mark.parametrize("separator", "\t|")
def test_an_integer_with_three_decimals_may_count_thousands(target, separator):
    target.create("k:int64,f:float64")
    text = f"k{separator}f\n12.000{separator}1.500\n"
    assert "--decimal-comma" in target.refuses(text)
    assert target.load(text, decimal_comma=True) == [{"k": 12000, "f": 1500}]
    assert {"k": 1, "f": 1.5} in target.load(text.replace("12.000", "1"))


def test_an_amount_that_cannot_be_read_has_advice(target):
    target.create("k:int64,f:float64")
    for cell in ("USD 12.50", "R$ 1,50", "12 kg", "1,23,456.00"):
        assert "write it as 1234.50" in target.refuses(f"k;f\n1;{cell}")


def test_durations_on_a_clock(target):
    target.create("k:int64,d:duration_ms", sort_key="k")
    seconds = {
        "0 days 00:01:30.500000": 90.5,
        "-1 days +23:59:59": -1,
        "-1 day, 23:59:58": -2,
        "-1 days -02:00:00": -93600,
        "-00:00:00.5": -0.5,
        "100:00:01": 360001,
        "3 days": 259200,
    }
    target.load("k;d\n" + "".join(f"{n};{cell}\n" for n, cell in enumerate(seconds)))
    rows = target.lake.lookup_many(range(len(seconds)), table="t").to_pylist()
    assert [row["d"] for row in rows] == [timedelta(seconds=count) for count in seconds.values()]
    for cell in ("1:30", "1:61:00", "1 mon 2 days", "1:00:00 PM", "-", "0:00:00.0001"):
        assert 'column "d"' in target.refuses(f"k;d\n1;{cell}")


def test_a_spreadsheets_time_of_day_is_named(target):
    target.create("k:int64,at:timestamp_ms")
    for cell in ("45322.0", "45322.5208333333", "45322,52"):
        assert "days that spreadsheets count" in target.refuses(f"k;at\n1;{cell}")
    assert target.load("k;at\n1;45322.5", epoch_unit="s")[0]["at"].timestamp() == 45322.5


def test_joined_objects_over_http(target):
    target.create("k:utf8,s:utf8")
    body = b'{"k":"acme ",\n"s":"x"}{"k":"acme ","s":"x"}'
    with Daemon("--lake", target.site.location) as daemon:
        assert daemon.request("POST", "/api/ingest?table=t", body).json()["padded_keys"]
    assert target.rows() == [{"k": "acme ", "s": "x"}] * 2
