"""What cannot be read exactly is refused by name, and the index stays at its last good snapshot."""

import random
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.iceberg_by_hand import EXISTING, HandTable, arrow, column, list_schema


@pytest.fixture
def table(tmp_path):
    table = HandTable(tmp_path / "t", version=3, codec="null")
    table.files = [table.data("ab", [n, n + 1]) for n in (0, 2)]
    table.good = table.commit(*table.files)
    return table


@pytest.fixture
def index(table, follow):
    index = follow(table)
    index.sync()
    yield index
    reply = index.reply("a")
    assert (reply["as_of"]["snapshot_id"], sorted(row["v"] for row in reply["rows"])) == (table.good, [0, 2])


def commit_everything(table):
    """A snapshot with one new file of each kind. Returns their paths."""
    files = {
        "data": table.data("a", [4]),
        "positions": table.positions((table.files[0], [0])),
        "equality": table.equality(arrow(v=(2, [1])), [2]),
        "puffin": table.vectors((table.files[1], [0]))[0],
    }
    table.commit(*files.values())
    return {
        "metadata": table.metadata_path,
        "manifest list": Path(table.snapshot["manifest-list"]),
        "manifest": Path(table.manifests[-1]["manifest_path"]),
        **{kind: Path(file["file_path"]) for kind, file in files.items()},
    }


@pytest.mark.parametrize(
    "kind", ["metadata", "manifest list", "manifest", "data", "positions", "equality", "puffin"]
)
def test_cut_and_missing_files_are_named(table, index, kind):
    path = commit_everything(table)[kind]
    whole = path.read_bytes()
    for size in (0, 3, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:size])
        assert path.name in index.refuses()
    path.unlink()
    assert path.name in index.refuses()


@pytest.mark.parametrize("kind", ["manifest list", "manifest"])
def test_avro_files_cut_between_blocks_are_noticed(table, index, kind):
    path = commit_everything(table)[kind]
    whole = path.read_bytes()
    path.write_bytes(whole[: whole.index(whole[-16:]) + 16])
    message = index.refuses()
    assert path.name in message and "cut short" in message


def test_a_long_manifest_list_that_lost_its_deletes(table, index):
    table.commit(table.positions((table.files[0], [0])))
    listed = [{**table.manifests[0], "padding": "x" * 16000}, {**table.manifests[1], "padding": ""}]
    schema = list_schema(3)
    schema["fields"].append({"name": "padding", "type": "string"})
    whole = table.write_avro(schema, listed).read_bytes()
    Path(table.snapshot["manifest-list"]).write_bytes(whole[: whole.rindex(whole[-16:], 0, -16) + 16])
    assert "total-delete-files is 1" in index.refuses()


def test_wrong_totals_and_lengths_alone_are_no_obstacle(table, follow):
    table.manifests[0]["manifest_length"] += 100
    table.commit()
    table.snapshot["summary"]["total-data-files"] = "3"
    table.save()
    assert follow(table).values() == [0, 1, 2, 3]


def test_any_damage_to_a_puffin_file_is_noticed(table, index):
    path = commit_everything(table)["puffin"]
    whole = path.read_bytes()
    for at in [*range(0, 52, 3), len(whole) - 30, len(whole) - 12, len(whole) - 1]:
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :])
        assert path.name in index.refuses()


@pytest.mark.parametrize("kind", ["metadata", "manifest list", "manifest"])
def test_random_damage_never_crashes(table, cli, tmp_path, kind):
    path, rng = commit_everything(table)[kind], random.Random(kind)
    whole = path.read_bytes()
    for attempt in range(25):
        damaged = bytearray(whole)
        damaged[-rng.randrange(1, len(whole) // rng.choice([1, 4]))] = rng.choice(b'\0\1\x7f\x80\xff"[9')
        path.write_bytes(damaged)
        root = tmp_path / f"attempt-{attempt}"
        done = cli(
            "iceberg-index", "--index", root, "--key-column", "k", "--table", table.folder, status=None
        )
        assert (root / "registry.json").exists() == (done.returncode == 0)


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda t: t.data("a", [9], file_format="ORC"), "ORC data files are not supported"),
        (lambda t: t.data("a", [9], file_format="avro"), "rewrite_data_files"),
        (lambda t: t.positions((t.files[0], [0]), file_format="AVRO"), "AVRO delete files"),
        (lambda t: t.data("a", [9], key_metadata=b"key"), "encryption is not supported"),
        (lambda t: t.data("a", [9], content=3), "content type 3"),
        (lambda t: t.data("a", [9], status=7), "status"),
        (lambda t: t.data("a", [9], status=EXISTING), "sequence_number"),
        (lambda t: t.data("a", [9], record_count=2), "rows"),
        (lambda t: t.data("a", [9], file_path="hdfs://c/f.parquet"), "hdfs://"),
        (lambda t: t.files[0], "twice"),
        (lambda t: t.positions((t.files[0], [-1])), "negative"),
        (lambda t: t.positions((t.files[0], [0, None])), "null"),
        (lambda t: t.data("a", [9], content=1), 'lacks the columns "file_path" and "pos"'),
        (lambda t: t.equality(arrow(k=(1, ["a"])), []), "equality_ids"),
        (lambda t: t.equality(arrow(k=(1, ["a"])), [1, 2]), 'lacks the equality column "v"'),
        (lambda t: t.equality(pa.table({"k": ["a"]}), [1]), 'lacks the equality column "k"'),
        (lambda t: t.equality(arrow(x=(9, ["a"])), [9]), "equality column 9"),
        (lambda t: {**t.vectors((t.files[0], [0]))[0], "record_count": 2}, "the manifest counts 2"),
        (lambda t: {**t.vectors((t.files[0], [0]))[0], "content_offset": 2**62}, "past the end"),
        (lambda t: {**t.vectors((t.files[0], [0]))[0], "referenced_data_file": None}, "lacks its data file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_entries(table, index, make, expected):
    table.commit(make(table))
    assert expected in index.refuses()


def schema_with(*columns):
    return {"schemas": [{"schema-id": 0, "fields": [column(1, "k", "string"), *columns]}]}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"format-version": 4}, "format-version 4"),
        ({"format-version": "2"}, "format-version"),
        ({"table-uuid": None}, "table-uuid"),
        ({"view-uuid": "v"}, "it is a view"),
        ({"current-snapshot-id": 1.5}, "current-snapshot-id"),
        ({"current-snapshot-id": None}, "disagree"),
        ({"snapshots": []}, "no snapshot"),
        ({"current-schema-id": 9}, "current schema"),
        ({"properties": {"encryption.key-id": "k"}}, "encryption is not supported"),
        ({"properties": {"schema.name-mapping.default": "[{"}}, "name-mapping"),
        (schema_with(column(1, "twin", "int")), '"twin" has no field id of its own'),
        (schema_with(column(2, "d", "decimal(39,0)")), "decimal(39,0)"),
        (schema_with(column(2, "d", "int", initial_default="soon")), "initial-default"),
        (schema_with(column(2, "d", "binary", initial_default="abc")), "initial-default"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_metadata(table, index, change, expected):
    table.metadata.update(change)
    path = table.save()
    message = index.refuses()
    assert str(path) in message and expected in message


def test_encrypted_manifests_and_unknown_codecs(table, index):
    table.codec = "bzip2"
    table.commit()
    assert 'codec "bzip2"' in index.refuses()
    table.codec, table.manifests[0]["key_metadata"] = "null", b"key"
    table.commit()
    assert "encryption is not supported" in index.refuses()


def test_a_table_replaced_under_the_same_name(table, follow):
    index = follow(table)
    index.sync()
    shutil.rmtree(table.folder / "metadata")
    other = HandTable(table.folder)
    other.commit(other.data("a", [9]))
    message = index.refuses()
    assert table.metadata["table-uuid"] in message and other.metadata["table-uuid"] in message


@pytest.mark.parametrize(("catalog", "advice"), [("hive", "rest"), ("Glue", "glue, s3tables or nessie")])
def test_other_catalogs_are_refused(table, follow, catalog, advice):
    for index in (follow(table), follow([], key=None)):
        message = index.refuses("--catalog", catalog)
        assert "unsupported catalog" in message and advice in message
        assert not index.root.exists()


def test_wrong_usage(table, follow, tmp_path):
    assert "--table" in follow([]).refuses(status=2)
    assert "--rest-uri" in follow(table).refuses("--catalog", "rest", status=2)
    assert "--table cannot" in follow(table).refuses("--table-name", "t", status=2)
    assert "--key-column" in follow(table, key=None).refuses(status=2)
    assert "takes no REST" in follow(table).refuses("--rest-token", "secret")
    assert "holds no Iceberg metadata" in follow(["--table", tmp_path]).refuses()
    assert '"missing"' in follow(table, key="missing").refuses()


@pytest.mark.parametrize("kind", ["positions", "equality"])
def test_a_delete_file_that_lost_rows(table, index, kind):
    path = commit_everything(table)[kind]
    pq.write_table(pq.read_table(path).slice(0, 0), path)
    assert f"{path.name}: it holds 0 rows, but the manifest counts 1" in index.refuses()


def test_deletes_without_a_sequence_number(table, index):
    table.commit(table.positions((table.files[0], [0])))
    schema = list_schema(3)
    schema["fields"].pop()
    table.write_avro(schema, table.manifests).rename(table.snapshot["manifest-list"])
    assert '"sequence_number" is missing' in index.refuses()
