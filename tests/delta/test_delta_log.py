"""Following a Delta table's log, on tables that are written action by action."""

import json
import shutil

import pyarrow as pa
import pytest

import needle
from support.delta import HandTable, TableFollower, field, lines, protocol, removal
from support.iceberg_by_hand import HandTable as IcebergTable

CHECKPOINTS = ["classic", "multi-part", "v2-json", "v2-parquet"]


@pytest.fixture
def table(tmp_path):
    return HandTable(tmp_path / "the table")


@pytest.fixture
def index(cli, tmp_path, table):
    return TableFollower(cli, tmp_path / "index", table)


def with_ids(columns):
    """A table from {name: (field id, values)}."""
    arrays = {name: pa.array(values) for name, (_, values) in columns.items()}
    fields = [
        pa.field(n, arrays[n].type, metadata={"PARQUET:field_id": str(c[0])}) for n, c in columns.items()
    ]
    return pa.table(arrays, pa.schema(fields))


def test_the_index_remembers_its_table_and_names_the_version(cli, table, index):
    assert index.sync()["as_of"]["version"] == 0 and index.rows(["a"]) == []
    table.append(1)
    table.commit({"commitInfo": {"timestamp": 5, "inCommitTimestamp": 1700000000002}})
    assert "It is at version 2 of 2023-11-14T22:13:20.002Z" in cli("index", "--index", index.root).stdout
    as_of = index.reply("a")["as_of"]
    assert (as_of["version"], as_of["timestamp_ms"], as_of["table_id"]) == (2, 1700000000002, table.id)
    assert not index.sync()["changed"]


def test_a_hadoop_iceberg_table_is_recognised_and_remembered(cli, tmp_path):
    fields = [{"id": 1, "name": "k", "type": "string", "required": False}]
    table = IcebergTable(tmp_path / "iceberg", fields)
    table.commit()
    first = TableFollower(cli, tmp_path / "index", table).sync()
    table.commit()
    second = cli.json("index", "--index", tmp_path / "index")
    assert first["as_of"]["table_uuid"] == second["as_of"]["table_uuid"]
    assert first["as_of"]["snapshot"] != second["as_of"]["snapshot"]
    other = HandTable(tmp_path / "delta")
    assert "another format" in TableFollower(cli, tmp_path / "index", other).refuses()


def test_python_builds_from_a_table(table, tmp_path):
    first = table.append(1, 2)
    needle.build_index(table.folder, tmp_path / "index", key_column="k")
    table.commit(table.masked(first, [0]), removal(first))
    assert needle.build_index(table.folder, tmp_path / "index")["as_of"]["version"] == 2
    with needle.open(tmp_path / "index") as opened:
        assert pa.table(opened.lookup("a"))["v"].to_pylist() == [2]


def test_only_new_entries_and_files_are_read(table, index):
    first = table.append(1)
    table.commit(table.masked(first, []), removal(first))
    table.append(2)
    index.sync()
    for old in (table.entry(0), table.entry(1), table.entry(2), table.vector_file):
        old.write_text("unreadable")
    table.append(3)
    assert index.sync()["files_scanned"] == 1
    assert index.values() == [1, 2, 3]


@pytest.mark.parametrize("covering", [(), ("--covering", "sum(v)")])
@pytest.mark.parametrize(("storage", "prefix"), [("i", ""), ("u", ""), ("u", "ab"), ("p", "a b")])
def test_a_vector_grows_shrinks_and_goes(table, index, storage, prefix, covering):
    whole = current = table.append(0, 1, 2, 3)
    index.sync(*covering)
    for step, rows in enumerate([[1], [1, 2, 3], [2], None, [0, 1, 2, 3]]):
        following = whole if rows is None else table.masked(whole, rows, storage, prefix)
        table.commit(*[following, removal(current)][:: (-1) ** step])
        current = following
        assert index.sync()["files_scanned"] == (1 if covering else 0)
        assert index.values() == [v for v in range(4) if v not in (rows or [])]


def test_the_protocols_own_inline_vector(table, index):
    text = "wi5b=000010000siXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L"
    action = table.write({"k": ["a"] * 30, "v": range(30)})
    action["add"]["deletionVector"] = dict(
        storageType="i", pathOrInlineDv=text, sizeInBytes=40, cardinality=6
    )
    table.commit(action)
    assert set(range(30)) - set(index.values()) == {3, 4, 7, 11, 18, 29}


def test_a_file_is_removed_and_added_again(table, index):
    first = table.append(1, 2)
    masked = table.masked(first, [0])
    table.commit(removal(first), masked)
    table.commit(removal(first))  # a file with another vector is another logical file
    assert index.values() == [2]
    table.commit(removal(masked))
    assert index.values() == []
    table.commit(masked)
    assert index.values() == [2]
    table.commit(removal(masked))
    table.commit(first)
    assert index.values() == [1, 2]


def test_paths_are_uris(table, index, tmp_path):
    escaped = table.write({"k": ["a"], "v": [1]}, "p=a%3Ab c/x+y é.parquet")
    outside = HandTable(tmp_path / "50% other")
    absolute = []
    for value, scheme in [(2, "file:"), (3, "file://"), (4, "")]:
        action = outside.write({"k": ["a"], "v": [value]})
        action["add"]["path"] = (outside.folder / action["add"]["path"]).as_uri().replace("file://", scheme)
        absolute.append(action)
    foreign = {"add": {"path": "dbfs:/mnt/a.parquet", "size": 1}}
    table.commit(escaped, *absolute, foreign)
    assert "dbfs:/mnt/a.parquet" in index.refuses()
    table.commit(removal(foreign))
    assert index.values() == [1, 2, 3, 4]
    table.commit(removal(escaped, path=f"{table.folder.as_uri()}/{escaped['add']['path']}"))
    assert index.values() == [2, 3, 4]


def test_what_a_reader_does_not_need_is_ignored(table, index):
    live = table.append(1)
    change = table.write({"k": ["a"], "v": [2]}, "_change_data/c.parquet")
    staged = table.write({"k": ["a"], "v": [3]})
    table.commit({"cdc": change["add"]}, {"txn": {"appId": "x"}}, {"domainMetadata": {}}, {"novel": 1})
    (table.log / "_staged_commits").mkdir()
    (table.log / "_staged_commits" / f"{3:020}.0-0.json").write_text(lines([staged]))
    table.entry(3, "json.tmp").write_text(lines([staged]))
    table.entry(1, f"{2:020}.compacted.json").write_text(lines([live]))
    table.entry(2, "crc").write_text("{")
    table.entry(2, "checkpoint.parquet").touch()
    assert index.values() == [1]


@pytest.mark.parametrize("hint", [None, "", '{"version": 1', '{"version": 99, "size": 1}'])
@pytest.mark.parametrize("kind", CHECKPOINTS)
def test_a_log_that_was_cleaned_up_past_the_index(table, index, kind, hint):
    first, second = table.append(1), table.append(2, 3)
    index.sync()
    masked = table.masked(second, [0])
    table.commit(removal(first), removal(second), masked)
    table.checkpoint(kind, table.append(4), masked, removal(second), removal(first))
    table.clean_up(3)
    if hint is not None:
        (table.log / "_last_checkpoint").write_text(hint)
    assert index.sync()["files_scanned"] == 1
    assert index.values() == [3, 4]
    table.append(5)
    assert index.values() == [3, 4, 5]


def test_a_checkpoint_that_lacks_a_part_is_passed_over(table, index):
    table.checkpoint("multi-part", table.append(1), table.append(2))[1].unlink()
    assert index.values() == [1, 2]


@pytest.mark.parametrize("commits", [1, 2, 3])
def test_a_table_that_was_dropped_and_made_again(table, index, commits):
    table.append(1)
    table.append(2)
    index.sync()
    shutil.rmtree(table.folder)
    again = HandTable(table.folder)
    for value in range(commits):
        again.append(value)
    message = index.refuses()
    assert table.id in message and again.id in message and "build a new index" in message


def test_a_table_that_has_moved(cli, table, index, tmp_path):
    first = table.append(1, 2)
    table.commit(removal(first), table.masked(first, [0]))
    index.sync()
    moved = TableFollower(cli, index.root, table.folder.rename(tmp_path / "moved"))
    assert "no entry of a Delta log" in index.refuses()
    assert moved.values() == [2]


def test_plain_files_and_a_table_do_not_mix(cli, table, index, tmp_path):
    plain = HandTable(tmp_path / "plain")
    plain.append(1)
    shutil.rmtree(plain.log)
    assert "column types" in index.refuses("--column-type", "v:int64")
    assert "cannot be skipped" in index.refuses("--skip-bad-files")
    assert "alone" in index.refuses("--data", plain.folder)
    index.sync()
    assert "not plain files" in TableFollower(cli, index.root, plain).refuses()


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("string", "__HIVE_DEFAULT_PARTITION__", "__HIVE_DEFAULT_PARTITION__"),
        ("string", "007", "007"),
        ("string", "", None),
        ("integer", None, None),
        ("byte", "-128", -128),
        ("boolean", "true", True),
        ("double", "1.0E10", 1e10),
        ("float", "-Infinity", "-Infinity"),
        ("decimal(20,18)", "1E-18", "0.000000000000000001"),
        ("decimal(5,2)", "1.5", "1.50"),
        ("binary", "\0\1\2", "AAEC"),
        ("date", "0001-01-01", "0001-01-01"),
        ("timestamp", "2024-01-31 12:00:00", "2024-01-31T12:00:00.000000Z"),
        ("timestamp", "2024-01-31T12:00:00.123456Z", "2024-01-31T12:00:00.123456Z"),
        ("timestamp_ntz", "2024-01-31 12:00:00.5", "2024-01-31T12:00:00.500000"),
    ],
)
def test_a_partition_value_comes_from_the_log(cli, tmp_path, kind, text, expected):
    table = HandTable(tmp_path / "t", [field("p", kind), field("k", "string")], partitions=["p"])
    table.commit(table.write({"k": ["a"], "p": ["stored"]}, "p=folder/a.parquet", {"p": text}))
    index = TableFollower(cli, tmp_path / "index", table)
    index.sync()
    assert json.loads(cli("query", "a", "--index", index.root, "--format", "jsonl").stdout) == {
        "p": expected,
        "k": "a",
    }


def test_without_mapping_names_decide_in_any_case(table, index):
    table.commit(table.write(with_ids({"V": (1, [7]), "K": (2, ["a"]), "later": (3, [8])})))
    assert index.values() == [7]
    table.commit(table.metadata([*table.fields, field("later", "long")]))
    index.sync()
    assert index.rows(["a"]) == [{"k": "a", "v": 7, "later": 8}]


def test_a_variant_that_only_the_table_declares(cli, tmp_path):
    fields = [
        field("k", "string"),
        field("j", "variant"),
        field("all", {"type": "array", "elementType": "variant"}),
    ]
    table = HandTable(tmp_path / "t", fields)
    seven = {"value": b"\x0c\x07", "metadata": b"\x01\x00\x00"}
    table.commit(
        protocol("variantType"), table.write({"k": ["a"] * 2, "j": [seven, None], "all": [[], [seven]]})
    )
    index = TableFollower(cli, tmp_path / "index", table)
    index.sync()
    assert index.rows(["a"]) == [{"k": "a", "j": "7", "all": []}, {"k": "a", "j": None, "all": ["7"]}]
    assert cli.json("verify", "--index", index.root)["ok"]


def test_a_key_column_widens(cli, tmp_path):
    table = HandTable(tmp_path / "t", [field("k", "short"), field("v", "integer")])
    table.commit(table.write({"k": pa.array([1], pa.int16()), "v": pa.array([2], pa.int32())}))
    index = TableFollower(cli, tmp_path / "index", table)
    index.sync()
    table.commit(
        table.metadata([field("k", "long"), field("v", "double")]), table.write({"k": [1], "v": [0.5]})
    )
    assert index.sync()["files_scanned"] == 1
    assert index.values(["1"]) == [0.5, 2.0]
    table.commit(table.metadata([field("k", "double"), field("v", "double")]))
    assert "build a new index" in index.refuses()


@pytest.mark.parametrize(("mode", "values"), [("name", [1, 2]), ("id", [2, 1])])
def test_column_mapping(cli, tmp_path, mode, values):
    key, x, y = (
        field(*words) for words in [("k", "string", "c5", 5), ("x", "long", "c6", 6), ("y", "long", "c7", 7)]
    )
    table = HandTable(tmp_path / "t", [key, x, y], mode=mode)
    table.commit(table.write(with_ids({"c5": (5, ["a"]), "c6": (7, [1]), "c7": (6, [2])})))
    index = TableFollower(cli, tmp_path / "index", table)
    index.sync()
    index.key = None

    def rows_under(*fields):
        table.commit(table.metadata(list(fields)))
        index.sync()
        return index.rows(["a"])

    assert rows_under(key | {"name": "x"}, x | {"name": "k"}, y) == [
        {"x": "a", "k": values[0], "y": values[1]}
    ]
    assert rows_under(key, x, field("y", "long", "c8", 8)) == [{"k": "a", "x": values[0], "y": None}]
    assert rows_under(key) == [{"k": "a"}]
    assert rows_under(key, x, y) == [{"k": "a", "x": values[0], "y": values[1]}]


@pytest.mark.parametrize("mode", ["name", "id"])
def test_dropping_a_column_scans_nothing(cli, tmp_path, mode):
    table = HandTable(tmp_path / "t", [field("k", "string", "c1", 1), field("v", "long", "c2", 2)], mode=mode)
    table.commit(table.write(with_ids({"c1": (1, ["a"]), "c2": (2, [1])})))
    index = TableFollower(cli, tmp_path / "index", table)
    index.sync()
    table.commit(table.metadata(table.fields[:1]))
    assert index.sync()["files_scanned"] == 0
    table.commit(table.metadata([field("other", "long", "c3", 3)]))
    assert '"k"' in index.refuses()


@pytest.mark.parametrize("mode", ["name", "id", None])
def test_replacing_a_table_keeps_its_key_column(cli, tmp_path, mode):
    table = HandTable(tmp_path / "t", [field("k", "string", "c1", 1), field("v", "long", "c2", 2)], mode="id")
    old = table.write(with_ids({"c1": (1, ["a"]), "c2": (2, [1])}))
    table.commit(old)
    index = TableFollower(cli, tmp_path / "index", table)
    assert index.values() == [1]
    table.mode, table.id = mode, "another id"
    v, k = ("d1", "d2") if mode else "vk"
    metadata = table.metadata([field("v", "long", v, 1), field("k", "string", k, 2)])
    table.commit(metadata, removal(old), table.write(with_ids({v: (1, [2]), k: (2, ["a"])})))
    assert index.values() == [2]
    assert index.sync()["as_of"]["table_id"] == "another id"


@pytest.mark.parametrize("feature", ["catalogManaged", "catalogOwned-preview", "geospatial", "novel"])
def test_another_reader_feature_is_refused_by_name(table, index, feature):
    table.append(1)
    index.sync()
    table.commit(protocol("deletionVectors", feature))
    table.append(2)
    assert f'"{feature}"' in index.refuses()
    assert index.reply("a")["as_of"]["version"] == 1
    table.commit(protocol())
    assert index.values() == [1, 2]


def test_included_columns_follow_the_table(cli, tmp_path):
    key, value, part = (
        field("k", "string", "c1", 1),
        field("v", "integer", "c2", 2),
        field("p", "long", "c3", 3),
    )
    table = HandTable(tmp_path / "t", [key, value, part], ["p"], mode="name")
    whole = table.write({"c1": ["a"] * 3, "c2": pa.array([0, 1, 2], pa.int32())}, values={"c3": "7"})
    table.commit(masked := table.masked(whole, [0, 1]))
    index = TableFollower(cli, tmp_path / "index", table)
    index.sync("--include", "v,p")

    def rows_after(*actions, name="v"):
        table.commit(*actions)
        index.sync()
        return [tuple(row.values()) for row in index.rows(["a"], "--columns", f"{name},p")]

    assert rows_after({"commitInfo": {}}) == [(2, 7)]
    assert rows_after(removal(masked), table.masked(whole, [1])) == [(0, 7), (2, 7)]
    assert rows_after(table.metadata([key, field("w", "double", "c2", 2), part]), name="w") == [
        (0, 7),
        (2, 7),
    ]
    assert rows_after(table.metadata([key, field("w", "long", "c4", 4), part]), name="w") == [(None, 7)] * 2


@pytest.mark.services
def test_a_table_on_minio(cli, table, minio, tmp_path):
    first, bucket = table.append(1, 2), minio.bucket()
    index = TableFollower(
        cli, tmp_path / "index", minio.upload(table.folder, bucket, "a b/t+"), env=minio.env()
    )
    assert index.values() == [1, 2]
    table.commit(removal(first), table.masked(first, [0]))
    table.clean_up(0)  # so that only the index's own record leads on
    minio.client.delete_object(Bucket=bucket, Key=f"a b/t+/_delta_log/{table.entry(0).name}")
    minio.upload(table.folder, bucket, "a b/t+")
    assert index.values() == [2]


def test_a_table_on_a_store(cli, table, s3, tmp_path):
    first = table.append(1, 2)
    for value in (3, 4, 5):
        table.append(value)
    s3.page_size = 3
    index = TableFollower(cli, tmp_path / "index", s3.add_folder(table.folder, "a b/t"), env=s3.env())
    assert index.values() == [1, 2, 3, 4, 5]
    s3.log.clear()
    assert not index.sync()["changed"]
    assert len(s3.log) == 1
    table.commit(removal(first), table.masked(first, [0]))
    s3.add_folder(table.folder, "a b/t")
    s3.log.clear()
    index.sync()
    assert [request.path.rpartition("/")[2] for request in s3.log[1:]] == [
        table.entry(5).name,
        table.vector_file.name,
    ]
    assert index.values() == [2, 3, 4, 5]
