"""Lakes as they lie: hidden files, globs, Hive folders, tables' folders and schemas that drift."""

import datetime as dt
import json
from decimal import Decimal

import pyarrow as pa
import pytest

ONE = {"k": ["x"], "v": [1]}


def test_hidden_names_are_judged_below_the_root_only(lake):
    for name in ["_root/a.parquet", "_root/no-suffix", "_root/_p=1/b.parquet"]:
        lake.write(name, ONE)
    for name in ["_root/_temporary/0/c.parquet", "_root/.d.parquet", "_root/sub/_metadata"]:
        lake.write(name, {"k": ["x"], "v": [-1]})
    for name in ["_SUCCESS", ".a.parquet.crc", "sub_$folder$"]:
        (lake.lake / "_root" / name).touch()
    lake.json("index", "--data", lake.lake / "_root", "--key-column", "k")
    assert lake.values("x") == [1, 1, 1]


def write_batch(lake, name, *files):
    lines = [
        json.dumps({"path": f"s3a://elsewhere/{file}", "isDir": False, "action": "add"}) for file in files
    ]
    (lake.lake / "_spark_metadata").mkdir(exist_ok=True)
    (lake.lake / "_spark_metadata" / name).write_text("\n".join(["v1", *lines]))


@pytest.mark.parametrize("data", ["", "*/*.parquet", "**"])
def test_only_the_batches_of_a_streaming_sink_count(lake, data):
    for v in range(5):
        lake.write(f"d=1/{v}.parquet", {"k": ["x"], "v": [v]})
    write_batch(lake, "8", "d=1/0.parquet")  # which retention has since dropped
    write_batch(lake, "9.compact", "d=1/1.parquet")
    write_batch(lake, "10", "d=1/2.parquet")
    write_batch(lake, ".11.tmp", "d=1/3.parquet")
    assert "left out 3 of" in lake.run("index", "--data", lake.lake / data, "--key-column", "k").stderr
    assert lake.values("x") == [1, 2]
    write_batch(lake, "11", "d=1/3.parquet")
    lake.json("index")
    assert lake.values("x") == [1, 2, 3]
    (lake.lake / "_spark_metadata/12").write_text('v1\n{"path": "d=1/4.parq')
    assert "_spark_metadata/12" in lake.fails("index")


@pytest.mark.parametrize("data", ["", "*/*.parquet"])
def test_a_sink_with_no_batch_or_a_lost_one(lake, data):
    lake.write("d=1/a b.parquet", {"k": ["x"], "v": [1]})
    (lake.lake / "_spark_metadata").mkdir()
    words = ["index", "--data", lake.lake / data, "--key-column", "k"]
    assert "holds no Parquet files" in lake.run(*words, status=1).stderr
    write_batch(lake, "1", "d=1/a%20b.parquet")
    assert "_spark_metadata/0 is missing" in lake.fails(*words)
    write_batch(lake, "0")
    lake.json(*words)
    assert lake.values("x") == [1]


@pytest.mark.parametrize("data", ["", "*/*.parquet"])
def test_only_the_committed_jobs_of_databricks_count(lake, data):
    jobs = {"overwritten": 1, "committed": 2, "retried": 2, "failed": 3, "old": 4}
    names = {fate: f"part-0-tid-{job}-{fate}.parquet" for fate, job in jobs.items()}
    for fate, name in names.items():
        lake.write(f"d=1/{name}", {"k": ["x"], "v": [fate]})
    for job in (2, 3):
        (lake.lake / f"d=1/_started_{job}").touch()
    commit = {"added": [names["committed"]], "removed": [names["overwritten"]]}
    (lake.lake / "d=1/_committed_2").write_text(json.dumps(commit))
    lake.json("index", "--data", lake.lake / data, "--key-column", "k")
    assert lake.values("x") == ["committed", "old"]


def test_a_file_with_two_paths_counts_once(lake):
    path = lake.write("d=1/a.parquet", ONE)
    (lake.lake / "current").symlink_to("d=1")
    (lake.lake / "d=1/0.parquet").symlink_to("a.parquet")
    (lake.lake / "d=2").symlink_to("d=1")
    lake.build()
    assert lake.values("x", column="d") == [1, 2]
    assert lake.json("query", "x")["covering_values"][0]["file"] == str(path)


def test_a_file_that_is_not_parquet_is_named(lake):
    lake.write("a.parquet", ONE)
    (lake.lake / "rows.orc").write_bytes(b"ORC\0\1" * 9)
    message = lake.build_fails()
    assert "rows.orc" in message and "Parquet" in message


@pytest.mark.parametrize("inside", ["idx", "."])
def test_an_index_inside_its_lake_is_not_indexed(lake, inside):
    lake.write("a.parquet", ONE)
    lake.index = lake.lake / inside
    lake.build()
    assert lake.build()["changed"] is False


@pytest.mark.parametrize(
    ("patterns", "values"),
    [
        (["*.parquet"], [0]),
        (["*/*.parquet"], [1, 2]),
        (["**/*.parquet"], [0, 1, 2, 3]),
        (["**"], [0, 1, 2, 3]),
        (["**/deep"], [3]),
        (["d=[12]"], [1, 2, 3]),
        (["d=?/b*", "d=1", "d=1/b.parquet"], [1]),
        (["d=2/c[0].parquet"], [2]),
    ],
)
def test_globs(lake, patterns, values):
    for v, name in enumerate(["a.parquet", "d=1/b.parquet", "d=2/c[0].parquet", "d=2/deep/e.parquet"]):
        lake.write(name, {"k": ["x"], "v": [v]})
    lake.write("_hidden/f.parquet", ONE)
    lake.json("index", "--data", *(lake.lake / pattern for pattern in patterns), "--key-column", "k")
    assert lake.values("x") == values


def test_a_glob_without_matches_is_an_error(lake):
    lake.write("a.parquet", ONE)
    assert "matches no files" in lake.fails("index", "--data", lake.lake / "*.pq", "--key-column", "k")


@pytest.mark.parametrize(
    ("folder", "columns"),
    [
        ("p=a%2Fb%3Dc", {"p": "a/b=c"}),
        ("p=a=b", {"p": "a=b"}),
        ("p=100%2525", {"p": "100%25"}),
        ("p=a+b c", {"p": "a+b c"}),
        ("p%20q=%C3%A9", {"p q": "é"}),
        ("p=50%", {"p": "50%"}),
        ("p=%FF%00", {"p": "%FF%00"}),
        ("p=__HIVE_DEFAULT_PARTITION__", {"p": None}),
        ("p=", {"p": ""}),
        ("p=NULL", {"p": "NULL"}),
        ("p=007", {"p": "007"}),
        ("p=1/plain/q=2/p=3", {"p": 3, "q": 2}),
        ("=1", {}),
    ],
)
def test_hive_folders(lake, folder, columns):
    lake.write(f"{folder}/n=1.parquet", ONE)
    lake.build()
    (row,) = lake.rows("x")
    assert list(row.items()) == [("k", "x"), ("v", 1), *columns.items()]


@pytest.mark.parametrize(
    "data", ["env=prod/t", "env=prod/t/d=1", "env=prod/t/d=1/a.parquet", "env=prod/t/*/*"]
)
def test_hive_folders_above_the_data_count_only_in_an_unbroken_row(lake, data):
    lake.write("env=prod/t/d=1/a.parquet", ONE)
    lake.json("index", "--data", lake.lake / data, "--key-column", "k")
    assert lake.rows("x") == [{"k": "x", "v": 1, "d": 1}]


def test_a_hive_folder_as_key_and_as_dimension(lake):
    lake.write("t=a/c=de/1.parquet", {"k": [1, 2], "v": [1, 2]})
    lake.write("t=b/c=de/2.parquet", {"k": [1], "v": [3]})
    lake.write("t=__HIVE_DEFAULT_PARTITION__/c=fr/3.parquet", {"k": [1], "v": [4]})
    assert lake.build("--key-column", "t,k", "--dimension", "c")["null_keys"] == 1
    assert lake.values("b||1", "a||2") == [3, 2]
    assert lake.values("--dimension", "c", "fr", "de") == [4, 1, 2, 3]


@pytest.mark.parametrize(
    "data", ["", "t", "t/data", "t/data/p=1", "t/data/*/*.parquet", "t/**/*.parquet", "t/data/p=1/a.parquet"]
)
@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("metadata/v1.metadata.json", "Iceberg"),
        ("_delta_log/0.json", "Delta"),
        (".hoodie/hoodie.properties", "Hudi"),
    ],
)
def test_a_tables_folder_is_refused(lake, data, log, kind):
    lake.write("t/data/p=1/a.parquet", ONE)
    (lake.lake / "t" / log).parent.mkdir()
    (lake.lake / "t" / log).write_text("{}")
    message = lake.fails("index", "--data", lake.lake / data, "--key-column", "k")
    if data == "t" and kind != "Hudi":  # it is read as a table, whose log here is not valid
        assert str((lake.lake / "t" / log).parent) in message
    else:
        assert f"{lake.lake / 't'} is a" in message and kind in message and "dead files" in message
    assert "one by one" not in message
    assert kind in lake.cli.fails(
        "prepare", "--data", lake.lake / data, "--out", lake.index, "--key-column", "k"
    )


def test_an_upper_bound_of_keys_is_called_one(lake):
    lake.write("a.parquet", {"k": range(60_000)})
    assert "holds 60,000 keys" in lake.run("index", *lake.arguments()).stdout
    lake.write("b.parquet", {"k": range(60_000)})
    assert "holds at most 120,000 keys" in lake.run("index").stdout
    assert lake.json("stats")["num_keys"] == 60_000


def test_a_folder_that_is_only_called_metadata(lake):
    lake.write("data/a.parquet", ONE)
    lake.write("metadata/b.parquet", ONE)
    assert lake.build()["num_files"] == 2


def test_columns_drift_in_order_presence_and_width(lake):
    lake.write("a.parquet", {"k": pa.array([7], pa.int32()), "old": ["o"]})
    lake.build()
    lake.write("p=1/b.parquet", {"new": [1.5], "k": [7]})
    lake.write("p=2/c.parquet", {"k": pa.nulls(2)})
    lake.write("p=3/d.parquet", {"k": pa.array([], pa.int64())})
    assert lake.json("index")["null_keys"] == 2
    assert lake.rows("7") == [
        {"k": 7, "old": "o", "new": None, "p": None},
        {"k": 7, "old": None, "new": 1.5, "p": 1},
    ]
    (lake.lake / "a.parquet").unlink()
    assert [column["name"] for column in lake.json("index")["schema"]] == ["new", "k", "p"]


@pytest.mark.parametrize(
    ("columns", "named"),
    [({"k": ["7"], "v": [1]}, '"k"'), ({"k": [7], "v": ["one"]}, '"v"'), ({"key": [7], "w": [1]}, "key, w")],
)
def test_drift_without_a_common_type_names_the_file(lake, columns, named):
    lake.write("a.parquet", {"k": [7], "v": [1]})
    lake.build()
    before = lake.contents()
    lake.write("b.parquet", columns)
    message = lake.fails("index").replace('", "', ", ")
    assert "b.parquet" in message and named in message
    assert lake.contents() == before


def test_integer_and_float_keys_do_not_mix(lake):
    lake.write("a.parquet", {"k": [7]})
    lake.write("b.parquet", {"k": [7.0]})
    assert 'a.parquet: the key column "k" is int64' in lake.build_fails()


def test_other_columns_may_be_missing_from_some_files_but_not_from_all(lake):
    lake.write("a.parquet", {"k": ["x"]})
    lake.write("b.parquet", {"k": ["x"], "t": [5], "d": ["p"]})
    assert "typo" in lake.build_fails("--dimension", "typo")
    lake.build("--time-column", "t", "--dimension", "d", "--covering", "sum(t)")
    assert [item["sum_t"] for item in lake.json("query", "x")["covering_values"]] == [None, 5]
    (lake.lake / "b.parquet").unlink()
    lake.json("index")
    assert lake.rows("--dimension", "d", "p") == []


@pytest.mark.parametrize(
    ("values", "typed"),
    [
        (pa.array([0.0, -0.0, 1.0]), "-0"),
        (pa.array([float("nan"), -float("nan"), 1.0]), "NaN"),
        (pa.array([2**64 - 1, 2**64 - 1, 1], pa.uint64()), str(2**64 - 1)),
        (pa.array([Decimal("-1.50"), Decimal("-1.50"), Decimal("1.50")]), "-1.5"),
        (pa.array([dt.date(2024, 1, 2)] * 2 + [dt.date(1969, 1, 1)]), "2024-01-02"),
        (pa.array([b"\0\xff", b"\0\xff", b"\0"]), "AP8="),
        (pa.array(["", "", "a"]), ""),
        (pa.array([True, True, False]), "true"),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_keys_of_any_scalar_type_inside_a_struct(lake, values, typed):
    lake.write("a.parquet", {"s": pa.StructArray.from_arrays([values], ["k"]), "v": [1, 2, 3]})
    assert lake.build("--key-column", "s.k")["num_keys"] == 2
    assert lake.values("--", typed) == [1, 2]


def test_columns_of_types_that_do_not_suit(lake):
    lake.write("a.parquet", {"k": ["x"], "l": [[{"a": 1}]], "timestamp": ["noon"]})
    assert "must be a scalar" in lake.build_fails("--key-column", "l")
    assert "must be a timestamp" in lake.build_fails("--time-column", "timestamp")
    assert "must be a number" in lake.build_fails("--covering", "sum(k)")
    assert lake.build()["time_column"] is None


def test_the_limit_on_a_key(lake):
    lake.write("a.parquet", {"k": ["x" * 2**20, "y"], "v": [1, 2]})
    lake.build()
    (lake.lake / "_keys").write_text("x" * 2**20)
    assert lake.values("--keys-file", lake.lake / "_keys") == [1]
    lake.write("b.parquet", {"k": ["x" * (2**20 + 1)]})
    assert "b.parquet: a key of 1048577 bytes exceeds the limit" in lake.fails("index")
