"""A query may touch more parts than a process can hold open."""

import resource

import pyarrow as pa

import needle

DAY = 86_400_000
PARTS = 160
DESCRIPTORS = 128


def test_a_query_reads_more_remote_parts_than_there_are_descriptors(cli, s3, tmp_path, monkeypatch):
    for name, value in s3.env().items():
        monkeypatch.setenv(name, value)
    needle.init_lake(tmp_path / "lake", f"{s3.uri}/lake")
    rows = [{"k": key, "timestamp": (20_000 + day) * DAY, "n": day} for day in range(PARTS) for key in "abc"]
    with needle.open_lake(tmp_path / "lake") as lake:
        lake.create_table("t", "k:utf8,timestamp:timestamp_ms,n:int32", packing_key="k")
        lake.commit("t", pa.Table.from_pylist(rows[:90]))
        lake.alter_table("t", widen_columns={"n": "int64"})
        lake.commit("t", pa.Table.from_pylist(rows[90:]))
        lake.erase("t", key="b")
        assert lake.describe("t")["num_parts"] == PARTS

    reply = cli.json(
        *("query", "c", "b", "a", "--lake", tmp_path / "lake", "--table", "t", "--columns", "n"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, DESCRIPTORS)),
    )
    days = [{"n": day} for day in range(PARTS)]
    assert [result["rows"] for result in reply["results"]] == [days, [], days]
