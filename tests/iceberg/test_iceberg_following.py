"""Finding a table's snapshot, and moving an index from one to the next."""

import copy
import gzip
import io
import json
import os
import shutil
from pathlib import Path

import fastavro
import pytest

from support.iceberg_by_hand import EXISTING, FIRST_MS, HandTable, column, partition_field

SYNC = b"0123456789abcdef"


@pytest.fixture
def table(tmp_path):
    table = HandTable(tmp_path / "warehouse/db/sales/t")
    table.first = table.commit(table.data("a", [1]))
    table.second = table.commit(table.data("a", [2]))
    return table


def counts(report):
    return report["changed"], report["files_scanned"], report["files_dropped"]


def test_replies_name_the_snapshot_with_all_its_digits(table, follow, cli):
    index = follow(table)
    as_of = index.sync()["as_of"]
    assert as_of["snapshot_id"] == table.second and as_of["snapshot"] == str(table.second)
    assert (as_of["timestamp_ms"], as_of["timestamp"]) == (FIRST_MS + 2, "2023-11-14T22:13:20.002Z")
    assert index.reply("a")["as_of"] == as_of
    assert (
        f"snapshot {table.second} of 2023" in cli("iceberg-index", "--index", index.root, *index.where).stdout
    )


def test_the_same_snapshot_is_a_no_op_under_any_path(table, follow, tmp_path):
    index = follow(table)
    assert counts(index.sync()) == (True, 2, 0)
    registry = (index.root / "registry.json").read_bytes()
    (tmp_path / "link").symlink_to(table.folder)
    for where in (
        ["--table", f"file://{table.folder}/", "--catalog", "hadoop"],
        ["--table", tmp_path / "link"],
        ["--table", table.save()],
        ["--warehouse", tmp_path / "warehouse", "--namespace", "db.sales", "--table-name", "t"],
    ):
        index.where = where
        assert counts(index.sync()) == (False, 0, 0)
    assert (index.root / "registry.json").read_bytes() == registry


def test_a_commit_reads_only_its_own_manifest_and_file(table, follow, cli):
    index = follow(table)
    index.sync()
    cli("compact", "--index", index.root)
    for manifest in table.manifests:
        Path(manifest["manifest_path"]).unlink()
    (table.folder / "data").rename(table.folder / "aside")
    table.commit(table.data("a", [3], folder="new"))
    assert counts(index.sync()) == (True, 1, 0)
    (table.folder / "aside").rename(table.folder / "data")
    assert index.values() == [1, 2, 3]


def test_rollback_expiry_and_a_file_that_comes_back(table, follow):
    index = follow(table)
    index.sync()
    table.move_to(table.first)
    assert counts(index.sync()) == (True, 0, 1)
    assert index.values() == [1]
    table.metadata["snapshots"].pop(0)
    table.move_to(table.second)
    assert counts(index.sync()) == (True, 1, 0)
    assert index.values() == [1, 2]


def test_rewritten_manifests_scan_nothing(tmp_path, follow):
    table = HandTable(tmp_path / "t")
    file = table.data("a", [1])
    table.commit(file)
    index = follow(table)
    index.sync()
    snapshot = table.commit({**file, "status": EXISTING, "sequence": 1}, replace=True)
    assert counts(index.sync()) == (True, 0, 0)
    assert index.reply("a")["as_of"]["snapshot_id"] == snapshot
    table.commit(replace=True)
    assert index.values() == []


def test_a_forgotten_key_stays_hidden(table, follow, cli):
    file = table.data("ab", [3, 4])
    before = table.commit(file)
    table.commit(table.positions((file, [0])))
    index = follow(table)
    index.sync()
    cli("forget", "--index", index.root, "--key", "a")
    table.move_to(before)
    assert index.values() == [4]


def test_branches_tags_and_snapshots(table, follow):
    table.metadata["snapshots"][0]["snapshot-id"] = lowest = -(2**63)
    table.metadata["refs"]["audit"] = {"type": "branch", "snapshot-id": lowest}
    table.metadata["refs"]["q1"] = {"type": "tag", "snapshot-id": lowest}
    table.save()
    index = follow(table)
    for choice in (["--branch", "audit"], ["--tag", "q1"], [f"--snapshot-id={lowest}"]):
        assert index.sync(*choice)["as_of"]["snapshot_id"] == lowest
        assert index.rows("a") == [dict(k="a", v=1)]
        assert index.sync("--branch", "main")["as_of"]["snapshot_id"] == table.second
    assert 'no branch "gone"' in index.refuses("--branch", "gone")
    assert '"q1" is a tag' in index.refuses("--branch", "q1")
    assert "no snapshot 5" in index.refuses("--snapshot-id", "5")
    for text in ("5x", " 5", "+5", "1e3", str(2**63)):
        assert "not a 64-bit number" in index.refuses("--snapshot-id", text)
    assert "only one" in index.refuses("--tag", "q1", "--branch", "audit", status=2)


@pytest.mark.parametrize("none", [{}, {"current-snapshot-id": None}, {"current-snapshot-id": -1}], ids=str)
def test_a_table_without_a_snapshot(tmp_path, follow, none):
    table = HandTable(tmp_path / "t")
    table.metadata.update(none)
    table.save()
    index = follow(table)
    assert index.sync()["as_of"]["snapshot_id"] is None
    assert index.table("a").column_names == ["k", "v"]
    table.commit(table.data("a", [1]))
    assert index.values() == [1]


@pytest.mark.parametrize("hint", [None, "1", "2\n", "0", "", "junk", "9" * 30, "\ufeff1"], ids=ascii)
def test_the_version_hint_is_only_a_hint(table, follow, hint):
    for _ in range(8):
        table.save()
    newest = table.commit(table.data("a", [3]))  # v11, which sorts before v2 as text
    path = table.folder / "metadata/version-hint.text"
    path.unlink() if hint is None else path.write_text(hint)
    assert follow(table).sync()["as_of"]["snapshot_id"] == newest


@pytest.mark.parametrize("name", ["v2.gz.metadata.json", "v2.metadata.json.gz"])
@pytest.mark.parametrize("hint", ["1", "0"], ids=["probed", "listed"])
def test_gzipped_metadata(table, follow, name, hint):
    path, text = table.metadata_path.with_name(name), table.metadata_path.read_bytes()
    path.write_bytes(gzip.compress(text[:99]) + gzip.compress(text[99:]))
    table.metadata_path.unlink()
    path.with_name("version-hint.text").write_text(hint)
    assert follow(table).values() == follow(["--table", path]).values() == [1, 2]


def test_metadata_saved_with_a_byte_order_mark(table, follow):
    table.metadata_path.write_text(json.dumps(table.metadata, indent=2), "utf-8-sig", newline="\r\n")
    assert follow(table).values() == [1, 2]


def test_the_folder_of_another_catalogs_table_is_refused(table, follow):
    folder = table.folder / "metadata"
    (folder / "version-hint.text").unlink()
    for number in (1, 2):
        (folder / f"v{number}.metadata.json").rename(folder / f"0000{number}-a.metadata.json")
    message = follow(table).refuses()
    assert "--catalog rest" in message and "metadata_location" in message and str(folder) in message
    assert follow(["--table", folder / "00002-a.metadata.json"]).values() == [1, 2]
    assert follow(table).refuses() == message


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard"])
def test_manifest_codecs(tmp_path, follow, codec):
    table = HandTable(tmp_path / "t", codec=codec)
    file = table.data("a", [1])
    history = [{**file, "status": 2, "file_path": "x" * 9000}] * 5  # several blocks
    table.commit(*history, file)
    assert follow(table).values() == [1]


def respell(node, change):
    """Applies `change` to every field of an Avro schema."""
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        respell(child, change)
    if isinstance(node, dict) and "field-id" in node:
        change(node)


@pytest.mark.parametrize(
    "change",
    [lambda f: f.pop("field-id"), lambda f: f.update(name=f["name"] + "_"), lambda f: None],
    ids=["no ids", "other names", "more fields"],
)
def test_manifest_fields_bind_by_id_then_by_name(tmp_path, follow, change):
    columns = [column(1, "k", "string"), column(2, "v", "long"), column(3, "p", "string")]
    table = HandTable(tmp_path / "t", columns, spec=[partition_field(1000, 3, "identity")])
    file = table.data("ab", [1, 2], partition=["x"])
    table.commit(file, table.positions((file, [0]), partition=["x"]))
    extra = [
        {"name": "tags", "type": {"type": "map", "values": "double"}, "default": {"a": 1.0}},
        {"name": "mood", "type": {"type": "enum", "name": "mood", "symbols": ["A"]}, "default": "A"},
    ]
    for path in table.folder.glob("metadata/*.avro"):
        with path.open("rb") as stored:
            reader = fastavro.reader(stored)
            schema, records = json.loads(reader.metadata["avro.schema"]), list(reader)
        changed = copy.deepcopy(schema)
        for each in (schema, changed):
            each["fields"][:0] = extra
        respell(changed, change)
        stored, header = io.BytesIO(), io.BytesIO()
        fastavro.writer(stored, schema, records, sync_marker=SYNC)
        fastavro.writer(header, changed, [], sync_marker=SYNC)
        path.write_bytes(header.getvalue() + stored.getvalue().split(SYNC, 1)[1])
    index = follow(table)
    index.sync()
    assert index.rows("ab") == [dict(k="b", v=2, p="x")]


def test_the_oldest_form_of_version_1(tmp_path, follow):
    columns = [column(1, "k", "string"), column(2, "v", "long"), column(3, "p", "string")]
    table = HandTable(tmp_path / "t", columns, spec=[partition_field(1000, 3, "identity")], version=1)
    table.commit(table.data("a", [1], partition=["x"]))
    table.metadata["schema"] = {"type": "struct", "fields": columns}
    table.metadata["partition-spec"] = [{"name": "p", "source-id": 3, "transform": "identity"}]
    for name in ("table-uuid", "schemas", "current-schema-id", "partition-specs", "refs"):
        del table.metadata[name]
    del table.snapshot["manifest-list"]
    table.snapshot["manifests"] = [table.manifests[0]["manifest_path"]]
    table.save()
    index = follow(table)
    index.sync()
    assert index.rows("a") == [dict(k="a", v=1, p="x")]


def test_an_index_follows_a_table_or_plain_files_but_not_both(table, follow, cli, tmp_path):
    shutil.copytree(table.folder / "data", tmp_path / "plain")
    index, plain = follow(table), follow(table)
    index.sync()
    cli.fails("index", "--index", index.root, "--data", tmp_path / "plain")
    cli("index", "--index", plain.root, "--data", tmp_path / "plain", "--key-column", "k")
    plain.refuses()


def test_a_file_restored_from_a_copy_is_scanned_again(tmp_path, follow, cli):
    table = HandTable(tmp_path / "t")
    file = table.data("aa", [1, 2])
    table.commit(file, table.data("a", [3]), table.positions((file, [0])))
    index = follow(table)
    index.sync()
    os.utime(file["file_path"], (1, 1))
    assert "stale" in cli.fails("query", "a", "--index", index.root)
    assert counts(index.sync()) == (True, 1, 0)
    assert counts(index.sync()) == (False, 0, 0)
    assert index.values() == [2, 3]


@pytest.mark.parametrize("settings", [[], ["--covering"]], ids=["plain", "covering"])
def test_forget_lists_files_whose_rows_are_only_marked_deleted(tmp_path, follow, cli, settings):
    table = HandTable(tmp_path / "t")
    deleted, live = table.data("ab", [1, 2]), table.data("a", [3])
    table.commit(deleted, live, table.data("b", [4]), table.positions((deleted, [0])))
    index = follow(table)
    index.sync(*settings)
    for _ in range(2):
        done = cli("forget", "--index", index.root, "--key", "a", "--check", "--json")
        assert set(json.loads(done.stdout)["files_holding_key"]) == {deleted["file_path"], live["file_path"]}
        assert "only the indexed snapshot was checked" in done.stderr
        cli("compact", "--index", index.root)


def test_renaming_a_partition_column_scans_nothing(tmp_path, follow):
    stored = [column(1, "k", "string"), column(2, "v", "long")]
    spec = [partition_field(1000, 3, "identity")]
    table = HandTable(tmp_path / "t", [*stored, column(3, "p", "string")], spec=spec)
    table.commit(table.data("a", [1], partition=["x"]))
    index = follow(table)
    index.sync()
    table.set_schema([*stored, column(3, "q", "string")])
    table.save()
    assert counts(index.sync()) == (True, 0, 0)
    assert index.rows("a") == [dict(k="a", v=1, q="x")]


def test_a_table_that_was_moved_is_called_so(table, cli, tmp_path):
    table.save()
    moved = shutil.move(table.folder, tmp_path / "moved")
    message = cli.fails("iceberg-index", "--table", moved, "--index", tmp_path / "idx", "--key-column", "k")
    assert f"moved from {table.folder}" in message


def test_a_snapshot_id_beyond_64_bits_is_called_so(table, cli, tmp_path):
    path = Path(table.save())
    path.write_text(path.read_text().replace(str(table.second), str(2**63 + 5)))
    message = cli.fails("iceberg-index", "--table", path, "--index", tmp_path / "idx", "--key-column", "k")
    assert "snapshot id" in message and "64 bits" in message and "not valid JSON" not in message


def test_an_integer_time_column_needs_its_unit(follow, tmp_path):
    table = HandTable(tmp_path / "t")
    table.commit(table.data("a", [1704067200]))
    index = follow(table)
    assert "--epoch-unit s" in index.refuses("--time-column", "v")
    index.sync("--time-column", "v", "--epoch-unit", "s")
    table.commit(table.data("a", [1704067200 + 86400]))
    assert counts(index.sync()) == (True, 1, 0)
    assert index.rows("a", "--since", "2024-01-02") == [{"k": "a", "v": 1704153600}]
    assert "epoch-unit" in index.refuses("--epoch-unit", "us")
