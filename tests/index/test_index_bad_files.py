"""Files that hold no data, and files that are damaged."""

import datetime as dt

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle

DAY = dt.datetime(2024, 1, 1)
GOOD = {"k": ["x"], "t": [DAY], "d": ["p"], "n": [2], "s": [{"a": "q", "l": ["r"]}]}
ROW = {name: values[0] for name, values in GOOD.items()}
OPTIONS = ["--time-column", "t", "--dimension", "d", "--covering", "sum(n),max(d)"]
NESTED = [pa.list_(pa.int8()), pa.struct({"a": pa.int8()}), pa.map_(pa.string(), pa.int8())]


def nulls(kind):
    return pa.nulls(1, kind)


def prepared(lake, *options):
    out = lake.index.parent / "out"
    report = lake.cli.json("prepare", "--data", lake.lake, "--out", out, "--key-column", "k", *options)
    return report, [
        row for path in sorted(out.rglob("*.parquet")) for row in pq.ParquetFile(path).read().to_pylist()
    ]


@pytest.mark.parametrize("name", ["a.parquet", "z.parquet", "p=odd/a.parquet"])
@pytest.mark.parametrize(
    "columns",
    [{}, {name: pa.array([], pa.float64()) for name in ("k", "t", "extra")}],
    ids=["bare", "floats"],
)
def test_a_file_without_rows_shapes_nothing(lake, name, columns):
    lake.write("p=1/m.parquet", GOOD)
    lake.write(name, columns)
    lake.build(*OPTIONS)
    assert lake.rows("x") == [ROW | {"p": 1}]
    assert prepared(lake)[1] == [ROW]


@pytest.mark.parametrize("name", ["a.parquet", "z.parquet"])
@pytest.mark.parametrize("kind", [pa.float64(), pa.string(), pa.int32(), pa.binary(), *NESTED], ids=str)
@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_columns_of_nulls_shape_nothing(lake, name, kind, version):
    lake.write("m.parquet", GOOD)
    lake.build(*OPTIONS)
    schema = lake.json("stats")["schema"]
    nested = pa.array([{"a": None, "l": []}], pa.struct({"a": kind, "l": pa.list_(kind)}))
    empty = {column: nulls(kind) for column in "tdn"}
    lake.write(name, {"k": ["y"], **empty, "s": nested}, data_page_version=version)
    lake.write("n.parquet", {"k": nulls(kind), **empty, "s": nulls(kind)})
    assert lake.json("index")["schema"] == schema
    other = {"k": "y", "t": None, "d": None, "n": None, "s": {"a": None, "l": []}}
    assert lake.rows("x", "y") == [ROW, other]
    assert [row for row in prepared(lake)[1] if row["k"]] == [ROW, other]


def test_a_column_that_is_null_everywhere_keeps_its_type(lake):
    lake.write("a.parquet", {"k": ["x"], "v": nulls(pa.int16())})
    assert lake.build()["schema"][1]["type"] == "int16"


@pytest.mark.parametrize(("kind", "hollow"), list(zip(NESTED, [[], {"a": None}, []], strict=True)), ids=str)
def test_an_empty_list_or_a_struct_of_nulls_is_a_value(lake, kind, hollow):
    lake.write("a.parquet", {"k": ["x"], "v": ["text"]})
    lake.write("b.parquet", {"k": ["y"] * 9, "v": pa.array([None] * 8 + [hollow], kind)}, row_group_size=2)
    assert "no type holds both" in lake.build_fails()
    command = ["prepare", "--data", lake.lake, "--out", lake.index, "--key-column", "k"]
    assert "no type holds both" in lake.cli.fails(*command)


def test_a_null_struct_with_required_fields_shapes_nothing(lake):
    lake.write("a.parquet", {"k": ["x"], "v": nulls(pa.struct([pa.field("a", pa.int8(), nullable=False)]))})
    lake.write("b.parquet", {"k": ["x"], "v": ["text"]})
    lake.build()
    assert lake.values("x") == [row["v"] for row in prepared(lake)[1]] == [None, "text"]


def test_one_late_value_counts(lake):
    lake.write("a.parquet", {"k": ["x"], "v": ["text"]})
    lake.write("b.parquet", {"k": ["y"] * 9, "v": [None] * 8 + [1.5]}, row_group_size=2)
    assert "no type holds both" in lake.build_fails()
    command = ["prepare", "--data", lake.lake, "--out", lake.index, "--key-column", "k"]
    assert "no type holds both" in lake.cli.fails(*command)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("000000_0", ""),
        ("b.parquet", ""),
        ("p=odd/manifest", '{"entries": []}'),
        ("q-manifest.csv", "s3://b/k\n"),
    ],
)
def test_empty_files_and_manifests_are_skipped_with_a_warning(lake, name, content):
    (lake.lake / name).parent.mkdir(exist_ok=True)
    (lake.lake / name).write_text(content)
    assert "no Parquet files" in lake.build_fails()
    lake.write("p=1/000001_0", GOOD)
    assert name in lake.run("index", *lake.arguments()).stderr
    assert lake.rows("x") == [ROW | {"p": 1}]
    assert lake.json("index")["changed"] is False
    assert prepared(lake)[1] == [ROW]


def spoil_last_group(content, path):
    start = pq.read_metadata(path).row_group(1).column(0).data_page_offset
    return content[:start] + b"\xff" * 16 + content[start + 16 :]


DAMAGE = {
    "cut": ("b.parquet", lambda content, path: content[:-20]),
    "cut, with no suffix": ("b", lambda content, path: content[:3]),
    "zeros, with no suffix": ("b", lambda content, path: bytes(len(content))),
    "text": ("b.parquet", lambda content, path: b"<html>Access denied</html>"),
    "a late page": ("b.parquet", spoil_last_group),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_an_error_unless_it_is_skipped(lake, damage):
    name, spoil = DAMAGE[damage]
    lake.write("a.parquet", {"k": ["x"], "v": [1]})
    path = lake.write(name, {"k": ["x", "y"], "v": [2, 3]}, row_group_size=1)
    whole = path.read_bytes()
    path.write_bytes(spoil(whole, path))
    message = lake.build_fails("--dimension", "v")
    assert str(path) in message and "--skip-bad-files" in message

    report = lake.build("--dimension", "v", "--skip-bad-files")
    assert (report["files_scanned"], report["files_skipped"], report["num_keys"]) == (1, 1, 1)
    assert [file["path"] for file in report["skipped_files"]] == [str(path)]
    assert lake.values("x", "y") == [1] and lake.json("verify", "--deep")["ok"]
    assert lake.json("index", "--skip-bad-files")["changed"] is False
    assert str(path) in lake.fails("index")
    lake.json("compact")
    assert lake.json("stats")["skipped_files"] == report["skipped_files"]
    assert str(path) in lake.run("stats").stdout

    report, rows = prepared(lake, "--skip-bad-files")
    assert rows == [{"k": "x", "v": 1}] and [file["path"] for file in report["skipped_files"]] == [str(path)]

    path.write_bytes(whole)
    assert lake.json("index")["skipped_files"] == []
    assert lake.values("x", "y") == [1, 2, 3]


def test_a_skipped_file_that_is_removed_leaves_the_list(lake):
    (lake.lake / "b.parquet").write_text("PAR1")
    assert "none of" in lake.run("index", *lake.arguments("--skip-bad-files"), status=1).stderr
    lake.write("a.parquet", GOOD)
    assert "b.parquet" in lake.run("index", *lake.arguments("--skip-bad-files")).stdout
    (lake.lake / "b.parquet").unlink()
    assert lake.json("index")["skipped_files"] == []


def test_a_build_in_shares_takes_the_same_options(lake):
    for month in (2, 10):
        lake.write(f"m={month}/d=2024-01-01/a.parquet", {"k": ["x"], "timestamp": [1704067200]})
    (lake.lake / "m=2/b.parquet").write_text("PAR1")
    plan = needle.shares.plan(
        lake.lake,
        lake.index,
        key_column="k",
        dimensions="m:sorted",
        epoch_unit="s",
        column_types={"d": "date"},
        skip_bad_files=True,
        shares=3,
        ranges=2,
    )
    scanned = [needle.shares.scan(plan, share) for share in range(plan.shares)]
    report = needle.shares.publish(plan, [needle.shares.merge(plan, n, scanned) for n in range(plan.ranges)])
    assert [file["path"] for file in report["skipped_files"]] == [str(lake.lake / "m=2/b.parquet")]
    found = lake.rows("--dimension", "m", "--range-start", 3, "--since", "2024-01-01")
    assert found == [{"k": "x", "timestamp": 1704067200, "m": 10, "d": DAY.date()}]
