"""A damaged log, checkpoint or vector gets an error that names it, and the index stays as it was."""

import json
import shutil

import pytest

from support.delta import HandTable, TableFollower, field, lines, protocol, removal

DAMAGE = {
    "missing": lambda file: file.unlink(),
    "empty": lambda file: file.write_bytes(b""),
    "cut": lambda file: file.write_bytes(file.read_bytes()[:-9]),
    "zeroed": lambda file: file.write_bytes(bytes(file.stat().st_size)),
}


@pytest.fixture
def table(tmp_path):
    return HandTable(tmp_path / "t")


@pytest.fixture
def index(cli, tmp_path, table):
    return TableFollower(cli, tmp_path / "index", table)


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_log_entry(table, index, damage, indexed):
    first = table.append(1)
    if indexed:
        index.sync()
    table.commit(removal(first))
    table.append(2)
    whole = table.entry(2).read_bytes()
    DAMAGE[damage](table.entry(2))
    assert table.entry(2).name in index.refuses()
    table.entry(2).write_bytes(whole)
    assert index.values() == [2]


@pytest.mark.parametrize("proof", ["index", "checksum", "compaction"])
def test_the_newest_entry_is_lost(table, index, proof):
    table.commit(removal(table.append(1)))
    if proof == "index":
        index.sync()
    elif proof == "checksum":
        table.entry(2, "crc").write_text("{}")
    else:
        table.entry(1, f"{2:020}.compacted.json").write_text("{}")
    table.entry(2).unlink()
    assert table.entry(2).name in index.refuses()


def test_a_checksum_shows_an_entry_that_was_cut_between_lines(table, index):
    first = table.append(1, 2)
    index.sync()
    table.commit({"commitInfo": {}})
    totals = {"numFiles": 1, "tableSizeBytes": first["add"]["size"], "numDeletedRecordsOpt": 1}
    table.entry(2, "crc").write_text(json.dumps(totals))
    assert table.entry(2).name in index.refuses()
    table.entry(2).write_text(lines([{"commitInfo": {}}, removal(first), table.masked(first, [0])]))
    assert index.values() == [2]


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(
    ("kind", "part"),
    [("classic", 0), ("multi-part", 0), ("multi-part", 2), ("v2-json", 0), ("v2-parquet", 1)],
)
def test_a_checkpoint(table, index, kind, part, damage):
    files = table.checkpoint(kind, table.append(1), table.append(2))
    hint = {"version": 2} | ({"v2Checkpoint": {"path": files[0].name}} if "v2" in kind else {})
    (table.log / "_last_checkpoint").write_text(json.dumps(hint))
    table.clean_up(1)
    DAMAGE[damage](files[part])
    assert files[part].name in index.refuses()


@pytest.mark.parametrize("damage", [*DAMAGE, "flipped", "miscounted"])
def test_a_vector(table, index, damage):
    first = table.append(0, 1, 2)
    older = table.masked(first, [0])
    table.commit(removal(first), older)
    index.sync()
    newer = table.masked(first, [0, 1])
    content = table.vector_file.read_bytes()
    if damage == "flipped":
        table.vector_file.write_bytes(content[:-6] + b"\2" + content[-5:])
    elif damage == "miscounted":
        newer["add"]["deletionVector"]["cardinality"] = 3
    else:
        DAMAGE[damage](table.vector_file)
    table.commit(removal(older), newer)
    assert table.vector_file.name in index.refuses()
    assert index.table(["a"])["v"].to_pylist() == [1, 2]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"pathOrInlineDv": "~~~~~"}, "Z85"),
        ({"pathOrInlineDv": "00000"}, "cut short"),
        ({"sizeInBytes": 9}, "corrupt"),
        ({"storageType": "x"}, '"x"'),
        ({"storageType": "u", "pathOrInlineDv": "a"}, "too short"),
        ({"cardinality": None}, "deletionVector"),
    ],
)
def test_a_vectors_descriptor(table, index, changes, words):
    action = table.masked(table.write({"k": ["a"], "v": [1]}), [0], "i")
    action["add"]["deletionVector"] |= changes
    table.commit(action)
    assert words in index.refuses()


def test_a_data_file_that_vacuum_removed(table, index):
    name = table.append(1)["add"]["path"]
    (table.folder / name).unlink()
    assert name in index.refuses()


def test_what_the_metadata_demands(table, index):
    def refusal(*actions):
        table.commit(table.protocol, table.metadata(), *actions)
        return index.refuses()

    def changed(**members):
        return {"metaData": table.metadata()["metaData"] | members}

    def with_column(kind):
        return changed(schemaString=json.dumps({"fields": [*table.fields, field("c", kind)]}))

    assert "reader version 4" in refusal({"protocol": {"minReaderVersion": 4}})
    assert '"orc"' in refusal(changed(format={"provider": "orc"}))
    assert '"interval"' in refusal(with_column("interval"))
    assert '"decimal(39,0)"' in refusal(with_column("decimal(39,0)"))
    assert "schema" in refusal(changed(schemaString="{"))
    assert '"p"' in refusal(changed(partitionColumns=["p"]))
    coordinator = {"delta.coordinatedCommits.commitCoordinator-preview": "x"}
    assert "coordinatedCommits" in refusal(changed(configuration=coordinator))
    by_name = changed(configuration={"delta.columnMapping.mode": "name"})
    assert "no physical name" in refusal(by_name, protocol("columnMapping"))
    assert '"v"' in refusal(changed(partitionColumns=["v"]), table.write({"k": ["a"]}, values={"v": "x"}))
    assert '"novel"' in refusal(protocol("novel"), {"add": {"path": "a"}})


def test_a_file_without_ids_in_a_table_that_maps_by_id(cli, tmp_path):
    table = HandTable(tmp_path / "t", [field("k", "string", "c1", 1)], mode="id")
    table.commit(table.write({"c1": ["a"]}, "bare.parquet"))
    assert (
        "bare.parquet: the file has no field ids" in TableFollower(cli, tmp_path / "index", table).refuses()
    )


@pytest.mark.parametrize("later_commit", [False, True])
def test_the_indexed_entry_is_cut_between_lines(table, index, later_commit):
    first = table.append(1)
    table.commit(table.write({"k": ["a"], "v": [2]}), removal(first))
    index.sync()
    whole = table.entry(2).read_text()
    if later_commit:
        table.commit({"commitInfo": {}})
    table.entry(2).write_text(whole.splitlines(keepends=True)[0])
    assert table.entry(2).name in index.refuses()
    table.entry(2).write_text(whole)
    assert index.values() == [2]


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize(
    "fault", ["moved", "replaced", "no log", "empty log", "cut entry", "no entry", "cut vector", "no vector"]
)
@pytest.mark.parametrize("remembered", [False, True])
def test_a_table_that_is_lost_or_damaged_is_named(cli, table, s3, tmp_path, remote, fault, remembered):
    def upload():
        s3.objects.clear()
        return s3.add_folder(table.folder, "t") if remote else table.folder

    first = table.append(1, 2)
    where = upload()
    index = TableFollower(cli, tmp_path / "index", where, env=s3.env())
    index.sync()
    table.commit(removal(first), table.masked(first, [0]))
    table.append(3)
    named = str(where)
    if fault in ("moved", "replaced"):
        table.folder.rename(tmp_path / "away")
        if fault == "replaced":
            HandTable(table.folder).append(4)
    elif fault.endswith("log"):
        shutil.rmtree(table.log)
        if fault == "empty log":
            table.log.mkdir()
    else:
        file = table.entry(2) if fault.endswith("entry") else table.vector_file
        DAMAGE["cut" if fault.startswith("cut") else "missing"](file)
        named = file.name
    upload()
    if remembered:
        index.where = []
    message = index.refuses()
    assert named in message
