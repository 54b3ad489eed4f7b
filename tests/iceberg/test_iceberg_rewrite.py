"""iceberg-optimize and iceberg-erase on Hadoop tables that are written by hand. pyarrow and fastavro read the
results."""

import random
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle
from support.iceberg_by_hand import DELETED, FILE_PATH_ID, POS_ID, arrow, column, partition_field, with_id
from support.iceberg_writable import WritableTable, records

COLUMNS = [column(1, "k", "string"), column(2, "v", "long"), column(3, "g", "string")]
BY_GROUP = [partition_field(1000, 3, "identity")]


class Table(WritableTable):
    def optimize(self, **options):
        return needle.optimize_iceberg(self.folder, **{"key_column": "k", **options})

    def erase(self, keys, **options):
        return needle.erase_iceberg(self.folder, keys, **{"key_column": "k", **options})


@pytest.fixture
def table(tmp_path):
    """Two partitions, whose files lack the partition's column."""
    table = Table(tmp_path / "t", COLUMNS, spec=BY_GROUP)
    table.files = [
        table.data("cab", [0, 1, 2], partition=["x"]),
        table.data("dba", [3, 4, 5], partition=["x"]),
        table.data("ecd", [6, 7, 8], partition=[None]),
    ]
    table.commit(*table.files)
    return table


def test_a_table_is_laid_out_once(table, cli):
    before = table.listing()
    words = ["iceberg-optimize", "--table", table.folder, "--key-column", "k"]
    assert "Would rewrite 3 files" in cli(*words, "--dry-run").stdout
    assert table.listing() == before
    assert "Rewrote 3 files" in cli(*words).stdout
    assert table.newest()["snapshots"][-1]["summary"]["operation"] == "replace"
    assert set(before) < set(table.listing())
    files = {file["partition"]["p1000"]: pq.ParquetFile(path) for path, file in table.live().items()}
    rows = files["x"].read()
    assert rows["k"].to_pylist() == list("aabbcd")
    by_key = rows.sort_by([("k", "ascending"), ("v", "ascending")])  # the input files have random names
    assert by_key.to_pydict() == {"k": list("aabbcd"), "v": [1, 5, 2, 4, 0, 3], "g": 6 * ["x"]}
    assert files[None].read().to_pydict() == {"k": list("cde"), "v": [7, 8, 6], "g": 3 * [None]}
    assert [field.metadata[b"PARQUET:field_id"] for field in files["x"].schema_arrow] == [b"1", b"2", b"3"]
    again = cli.json(*words)
    assert (again["changed"], again["files_skipped"]) == (False, 2)
    assert table.optimize(key_column="v", dry_run=True)["files_rewritten"] == 2


def test_choosing_partitions(table):
    plan = table.optimize(dry_run=True)["partitions"]
    ids = {each["partition"]: each["id"] for each in plan}
    assert set(ids) == {"p1000=x", "p1000=null"}
    assert table.optimize(where="p1000 = 'x'")["files_rewritten"] == 2
    assert not table.optimize(partition_ids=[ids["p1000=x"]])["changed"]
    assert table.optimize(partition_ids=[ids["p1000=null"]])["files_rewritten"] == 1
    for options, message in [
        ({"where": "k = 'a'"}, "partition fields"),
        ({"partition_ids": ["x"]}, "not the id"),
    ]:
        with pytest.raises(needle.BadRequestError, match=message):
            table.optimize(**options)


def test_deletes_are_applied_and_dropped(table):
    x, none = {"partition": ["x"]}, {"partition": [None]}
    table.commit(
        table.positions((table.files[0], [0]), (table.files[1], [2]), **x),
        table.equality(arrow(k=(1, ["b"])), [1], **x),
        table.positions((table.files[2], [0, 1, 2]), **none),
    )
    report = table.optimize()
    assert (report["files_written"], report["delete_files_dropped"]) == (1, 3)
    assert table.stored() == [1, 3] and len(table.live()) == 1


def test_a_delete_file_stays_while_it_applies(tmp_path):
    table = Table(tmp_path / "t", COLUMNS, spec=BY_GROUP)
    table.commit(table.data("ab", [0, 1], partition=["x"]), table.data("ab", [2, 3], partition=["y"]))
    table.set_spec([])
    everywhere = table.equality(arrow(k=(1, ["a"])), [1])
    table.commit(everywhere)
    table.optimize(where="p1000 = 'x'")
    assert everywhere["file_path"] in table.live()
    table.optimize()
    assert table.stored() == [1, 3] and everywhere["file_path"] not in table.live()


def test_old_files_get_the_current_schema(tmp_path):
    table = Table(tmp_path / "t", [column(1, "old", "int"), column(2, "gone", "long")], version=3)
    table.commit(table.parquet(arrow(old=(1, pa.array([2, 1], pa.int32())), gone=(2, [5, 6]))))
    ids = [uuid.UUID(int=2**127), uuid.UUID(int=1)]
    table.set_schema(
        [
            {**column(1, "k", "long"), "required": True},
            column(3, "gone", "string", initial_default="none"),
            column(4, "id", "uuid"),
            column(5, "nothing", "unknown"),
        ]
    )
    table.commit(table.parquet(arrow(k=(1, [3, 0]), id=(4, pa.array([i.bytes for i in ids], pa.uuid())))))
    table.optimize()
    (file,) = table.added()
    rows = pq.read_table(file["file_path"])
    assert rows.to_pydict() == {
        "k": [0, 1, 2, 3],
        "gone": 4 * ["none"],
        "id": [ids[1], None, None, ids[0]],
        "_row_id": 4 * [None],
        "_last_updated_sequence_number": [2, 1, 1, 2],
    }
    assert not rows.schema.field("k").nullable
    assert {"key": 4, "value": ids[0].bytes} in file["upper_bounds"]


@pytest.mark.parametrize("seed", range(3))
def test_many_rows_in_little_memory(tmp_path, seed):
    rng, table, kept = random.Random(seed), Table(tmp_path / "t"), []
    files, deleted = [], []
    for first in range(0, 90_000, 30_000):
        keys = [rng.randbytes(24).hex() if n % 3 else f"k{rng.randrange(99)}" for n in range(30_000)]
        files.append(table.data(keys, range(first, first + 30_000), write={"row_group_size": 7000}))
        gone = {*rng.sample(range(30_000), 500), *range(6990, 14_020)}
        deleted.append((files[-1], sorted(gone)))
        kept += [(key, first + n) for n, key in enumerate(keys) if n not in gone]
    table.commit(*files, table.positions(*deleted))
    progress = []
    report = table.optimize(memory_mb=8, file_mb=0.5, progress=lambda *call: progress.append(call))
    assert report["spilled_bytes"] > 0 and report["files_written"] > 1
    assert progress[-1] == ("optimize", 180_000, 180_000)
    found, last = [], ""
    for rows in sorted(
        (pq.read_table(path).to_pydict() for path in table.live()), key=lambda rows: rows["k"][0]
    ):
        assert last < rows["k"][0] and rows["k"] == sorted(rows["k"])
        found, last = found + list(zip(rows["k"], rows["v"], strict=True)), rows["k"][-1]
    assert sorted(found) == sorted(kept)
    for path in table.live():  # which older readers of Iceberg lack
        assert "DELTA" not in str(pq.read_metadata(path).to_dict())


@pytest.mark.parametrize("exists", [False, True])
def test_the_index_is_built_in_the_same_pass(table, tmp_path, exists):
    options = {"key_column": "k", "covering": "sum(v)", "dimensions": "g"}
    if exists:
        needle.index_iceberg(table.folder, tmp_path / "index", **options)
    report = table.optimize(index=tmp_path / "index", **options)["index"]
    assert (report["files_scanned"], report["files_resumed"], report["num_files"]) == (0, 2, 2)
    with needle.open(tmp_path / "index") as index:
        assert sorted(pa.table(index.lookup("c"))["v"].to_pylist()) == [0, 7]
        assert index.verify(deep=True)["ok"]


def test_only_the_partition_that_lost_is_written_again(table):
    rival = [table.positions((table.files[2], [0]), partition=[None])]
    report = table.optimize(progress=lambda *_: rival and table.commit(rival.pop()))
    assert (report["conflicts"], report["commits"]) == (1, 1)
    assert table.stored() == [0, 1, 2, 3, 4, 5, 7, 8]
    assert len(list(table.folder.glob("data/*"))) == 3 + 1 + 2


def test_a_cancelled_rewrite_leaves_nothing(table):
    before = table.listing()

    def progress(stage, done, total):
        if done > total / 2:
            raise KeyError

    with pytest.raises(KeyError):
        table.optimize(progress=progress, threads=1)
    assert table.listing() == before


@pytest.mark.parametrize("command", ["optimize", "erase"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.set_schema([*COLUMNS, column(4, "doc", "variant")]), "variant"),
        (lambda t: t.set_schema([*COLUMNS, column(4, "at", "geometry(srid:4326)")]), "geometry"),
        (lambda t: t.set_schema(COLUMNS[1:]), '"k"'),
        (lambda t: t.set_spec([partition_field(1001, 1, "zorder")]), "zorder"),
        (lambda t: t.metadata.update({"format-version": 1}), "version 1"),
        (lambda t: t.metadata["properties"].update({"encryption.key-id": "x"}), "encryption"),
        (lambda t: t.commit(t.data("a", [9], partition=["y"], file_format="ORC")), "ORC"),
        (lambda t: t.commit(t.data("a", [9], partition=["y"], record_count=2)), "manifest says 2"),
        (lambda t: t.commit(t.data("a", ["text"], partition=["y"])), "cannot be read as"),
        (lambda t: Path(t.files[1]["file_path"]).unlink(), "parquet"),
    ],
)
def test_refusals_come_before_any_write(table, cli, command, change, message):
    change(table)
    table.save()
    before, key = table.listing(), ["--key", "a"] if command == "erase" else []
    assert message in cli.fails(f"iceberg-{command}", "--table", table.folder, "--key-column", "k", *key)
    assert table.listing() == before


def test_an_erased_key_is_in_no_new_file(tmp_path, cli):
    table, key = Table(tmp_path / "t"), "a-secret"
    table.metadata["properties"]["write.parquet.compression-codec"] = "uncompressed"
    bounds = {
        f"{side}_bounds": [{"key": 1, "value": value.encode()}]
        for side, value in [("lower", key), ("upper", "z")]
    }
    files = [
        table.data([key, "z", "m"], [0, 1, 2], **bounds),
        table.data("bc", [3, 4]),
        table.data([key], [5]),
    ]
    clean = table.commit(files[1])
    old = table.commit(files[0], files[2])
    table.metadata["refs"] |= {
        "audit": {"type": "branch", "snapshot-id": old},
        "v 1": {"type": "tag", "snapshot-id": old},
        "v0": {"type": "tag", "snapshot-id": clean},
    }
    hidden = table.commit(table.positions((files[0], [0])))
    before = table.listing()
    words = ["iceberg-erase", "--table", table.folder, "--key-column", "k", "--key", key]
    assert "Would erase 2 rows from 2 files" in cli(*words, "--dry-run").stdout
    assert table.listing() == before

    report = cli.json(*words)
    assert sorted(report["files"]) == sorted(files[n]["file_path"] for n in (0, 2))
    assert table.stored() == [1, 2, 3, 4] and files[1]["file_path"] in table.live()
    assert (report["gone"], report["snapshots_holding_key"]) == (False, [old, hidden])
    assert (report["branches_holding_key"], report["tags_holding_key"]) == (["audit"], ["v 1"])
    for path in set(table.listing()) - set(before):
        assert key not in (repr(records(path)) if path.suffix == ".avro" else path.read_text("latin-1"))
    shown = cli(*words).stdout
    assert "Erased 0 rows" in shown and "DROP TAG `v 1`" in shown and f"ARRAY({old}L, {hidden}L)" in shown
    assert cli.json(*words, "--branch", "audit")["branches_holding_key"] == []
    assert table.erase(["never there"])["gone"]


def test_erasing_keeps_the_layout_and_takes_typed_keys(table):
    table.optimize()
    assert table.erase([(4, "x"), (6, "x")], key_column=["v", "g"])["rows_erased"] == 1
    report = table.erase([0, 0, 99], key_column="v")
    assert (report["keys"], report["rows_erased"]) == (2, 1)
    assert table.stored() == [1, 2, 3, 5, 6, 7, 8]
    assert not table.optimize()["changed"]
    with pytest.raises(needle.BadRequestError, match="abc"):
        table.erase(["abc"], key_column="v")


def test_rows_that_arrive_meanwhile_are_erased_too(table):
    rival = [table.data("af", [9, 10], partition=["y"])]
    report = table.erase(
        ["a"], progress=lambda stage, *_: stage == "erase" and rival and table.commit(rival.pop())
    )
    assert (report["commits"], report["rows_erased"]) == (2, 3)
    assert "a" not in table.stored("k")


def test_equality_deletes_that_name_the_key(table):
    needed, idle = (table.equality(arrow(k=(1, ["e", "b"])), [1], partition=[g]) for g in "xz")
    table.commit(needed, idle)
    report = table.erase(["e"])
    assert report["delete_files_holding_key"] == [needed["file_path"]]
    assert report["branches_holding_key"] == ["main"] and "Optimize" in report["steps"][0]
    table.optimize()
    assert table.erase(["e"])["branches_holding_key"] == []


def test_an_idle_equality_delete_goes_alone(table):
    idle = table.equality(arrow(k=(1, ["q"])), [1], partition=["x"], sequence=1)
    table.commit(idle)
    assert table.erase(["q"])["delete_files_dropped"] == 1
    assert len(table.live()) == 3


@pytest.mark.parametrize("required", [False, True])
def test_position_deletes_that_repeat_the_row(tmp_path, required):
    table = Table(tmp_path / "t", [{**COLUMNS[0], "required": required}, COLUMNS[1]])
    files = [table.data("ab", [0, 1]), table.data("cd", [2, 3])]
    table.commit(*files)
    paths = [file["file_path"] for file in files]
    rows = pa.array([{"k": "a"}, {"k": "c"}], pa.struct([with_id("k", pa.string(), 1)]))
    columns = arrow(file_path=(FILE_PATH_ID, paths), pos=(POS_ID, [0, 0]), row=(POS_ID - 1, rows))
    deletes = table.parquet(columns, content=1)
    table.commit(deletes, table.positions((files[1], [0])))
    report = table.erase(["a"])
    assert report["delete_files_holding_key"] == [deletes["file_path"]]
    assert report["branches_holding_key"] == ["main"]
    assert table.erase(["b"])["delete_files_holding_key"] == []
    table.optimize()
    assert table.erase(["a"])["branches_holding_key"] == [] and table.stored() == [3]


@pytest.mark.parametrize(("name", "key", "other"), [("k", "a-secret", "z"), ("v", 123456789, 5)])
def test_a_key_that_is_a_partition_value_leaves_the_manifests(tmp_path, name, key, other):
    source = 1 if name == "k" else 2
    field = {**partition_field(1000, source, "identity"), "avro": COLUMNS[source - 1]["type"]}
    table = Table(tmp_path / "t", spec=[field])
    files = [table.parquet(arrow(**{name: (source, [value])}), partition=[value]) for value in (key, other)]
    table.commit(*files)
    report = table.erase([key], key_column=name)
    *older, newest = table.newest()["snapshots"]
    assert str(key) not in repr([table.entries(), records(newest["manifest-list"])])
    assert report["snapshots_holding_key"] == [snapshot["snapshot-id"] for snapshot in older]
    assert (report["commits"], table.stored(name)) == (2, [other])
    assert not table.erase([key], key_column=name)["changed"]


def test_a_key_in_the_bounds_that_another_engine_left(tmp_path):
    table, key = Table(tmp_path / "t"), "a-secret"
    left = table.data([key], [0], status=DELETED, upper_bounds=[{"key": 1, "value": key.encode()}])
    only = table.commit(left, table.data("b", [1]))
    assert table.erase([key], dry_run=True)["snapshots_holding_key"] == [only]
    assert table.erase(["a-"])["gone"]
    report = table.erase([key])
    assert (report["snapshots_holding_key"], report["branches_holding_key"]) == ([only], [])
    assert key not in repr(table.entries()) and table.stored() == [1]


@pytest.mark.parametrize("state", ["current", "stale", "forgotten", "covering", "other key"])
def test_erasing_with_an_index(table, tmp_path, state):
    root, expected = tmp_path / "index", [0, 1, 2, 3, 4, 5, 7, 8]
    if state == "covering":
        table.commit(table.positions((table.files[2], [0]), partition=[None]))
    if state == "forgotten":
        needle.index_iceberg(table.folder, root, key_column="k")
        needle.forget(root, ["e"])
        table.commit(table.data("e", [9], partition=["x"]))
    key = "g" if state == "other key" else "k"
    needle.index_iceberg(table.folder, root, key_column=key, covering="" if state == "covering" else None)
    if state == "stale":
        table.commit(table.data("e", [9], partition=["x"]))
    report = table.erase(["e"], index=root)
    assert table.stored() == expected
    assert report["files_read"] == {"stale": 2, "forgotten": 4, "other key": 3}.get(state, 1)
    assert report["index"]["as_of"]["snapshot_id"] == report["snapshot_id"]


def test_an_index_must_be_the_tables(table, tmp_path):
    other = Table(tmp_path / "other")
    other.commit(other.data("a", [0]))
    needle.index_iceberg(other.folder, tmp_path / "index", key_column="k")
    before = table.listing()
    with pytest.raises(needle.BadRequestError, match="does not follow"):
        table.erase(["a"], index=tmp_path / "index")
    with pytest.raises(needle.BadRequestError, match="follows the table"):
        table.optimize(index=tmp_path / "index")
    with pytest.raises(needle.NeedleError, match="missing"):
        table.erase(["a"], index=tmp_path / "missing")
    assert table.listing() == before
