"""Compaction: which parts are picked, placement, memory, and damaged parts."""

import random
import subprocess
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.managed import Site
from support.upkeep import NOW, create_events, events, numbers, parts, stored, stored_numbers


def levels(lake):
    return sorted(part["level"] for part in parts(lake))


def test_runs_climb_the_ladder_at_two_fanouts(managed):
    create_events(managed, l0_fanout=2, fanout=3)
    seen = []
    for n in range(7):
        managed.commit("events", events(("a", "ann", 0, n)))
        managed.compact()
        seen.append(levels(managed))
    assert seen == [[0], [1], [0, 1], [1, 1], [0, 1, 1], [2], [0, 2]]
    assert managed.lookup("ann", table="events", namespace="a").num_rows == 7
    assert managed.backlog()["write_amplification"] > 1


def test_final_leaves_one_sorted_run_in_each_partition(cli, site, managed):
    create_events(managed)
    rng = random.Random(1)
    rows = [(f"org{rng.randrange(5)}", f"u{rng.randrange(9)}", rng.randrange(2), n) for n in range(600)]
    for start in range(0, 600, 200):
        managed.commit("events", events(*rows[start : start + 200]))
    assert cli.json("compact", "--lake", site.location)["commits"] == 0

    report = cli.json("compact", "--lake", site.location, "--table", "events", "--final")
    assert (report["ok"], report["parts_read"], report["parts_written"]) == (True, 6, 2)
    assert numbers(managed) == stored_numbers(managed) == list(range(600))
    for part in parts(managed):
        keys = stored([part["path"]], "org, user, n")
        assert keys == sorted(keys)
    assert "No parts" in cli("compact", "--lake", site.location, "--final").stdout
    assert managed.cursors() == []


def test_a_cold_partition_is_finalized(managed):
    create_events(managed, cold_after="1h")
    for n in range(2):
        managed.commit("events", events(("a", "ann", 0, n)))
    assert managed.backlog()["backlog_parts"] == 0
    managed.alter_table("events", cold_after="1ms")
    time.sleep(0.002)
    assert managed.backlog()["backlog_parts"] == 2
    managed.compact()
    assert levels(managed) == [1]
    assert managed.compact()["commits"] == 0


def test_a_merge_applies_changes_of_schema(managed):
    managed.create_table("t", "k:int32,n:int32,old:utf8", packing_key="k")
    managed.commit("t", pa.table({"k": [2, 1], "n": [1, 2], "old": ["x", "y"]}))
    managed.alter_table("t", drop_columns=["old"], rename_columns={"n": "m"}, widen_columns={"k": "int64"})
    managed.alter_table("t", add_columns="tags:list<utf8>")
    managed.commit("t", pa.table({"k": [1, 2**40], "m": [3, 4], "tags": [["a"], []]}))
    managed.compact(final=True)
    (part,) = parts(managed, "t")
    assert pq.read_table(part["path"]).to_pydict() == {
        "k": [1, 1, 2, 2**40],
        "m": [2, 3, 1, 4],
        "tags": [None, ["a"], None, []],
    }


def noisy(rng, tenants, first):
    """About 40 stored bytes a row."""
    count = len(tenants)
    note = pa.array(rng.integers(33, 127, (count, 40), np.uint8).view("S40").ravel()).cast(pa.string())
    start = int(NOW.timestamp() * 1000)
    times = pa.array(start + rng.integers(0, 86_400_000, count), pa.timestamp("ms", "UTC"))
    return pa.table({"org": tenants, "timestamp": times, "n": np.arange(first, first + count), "note": note})


def tenants_by_part(lake):
    return [sorted({org for (org,) in stored([part["path"]], "org")}) for part in parts(lake)]


@pytest.mark.parametrize("placement", ["packed", "separated", "by_size"])
def test_placement(tmp_path, placement):
    rng = np.random.default_rng(1)
    sizes = {"a": 10, "b": 20, "heavy": 5000, "m": 10, "n": 10, "whale": 50_000, "z": 5}
    tenants = [name for name, size in sizes.items() for _ in range(size)]
    with Site(tmp_path).init().open() as lake:
        create_events(lake, lookup_key="org", placement=placement, target_file_mb=1)
        for run in range(2):
            lake.commit("events", noisy(rng, tenants, run * len(tenants)))
        lake.compact(final=True)
        found = tenants_by_part(lake)
        whales = [["whale"]] * found.count(["whale"])
        assert len(whales) >= 2
        if placement == "packed":
            assert found == [["a", "b", "heavy", "m", "n", "whale"], *whales, ["whale", "z"]]
        elif placement == "separated":
            assert found == [["a"], ["b"], ["heavy"], ["m"], ["n"], *whales, ["z"]]
        else:
            assert found == [["a", "b"], ["heavy"], ["m", "n"], *whales, ["z"]]
        assert max(part["bytes"] for part in parts(lake)) < 1.5 * 2**20
        assert stored_numbers(lake) == list(range(2 * len(tenants)))

        hour = {"since": NOW.replace(hour=12), "until": NOW.replace(hour=12, minute=1), "report": True}
        assert lake.lookup("whale", table="events", **hour).report["totals"]["files_touched"] <= (
            3 if placement == "packed" else 1
        )


def test_more_runs_than_fit_in_memory_are_merged_in_steps(managed):
    create_events(managed)
    for n in range(9):
        managed.commit("events", events(("a", f"u{n % 2}", 0, n)))
    assert managed.compact(final=True, memory_mb=8)["commits"] > 1
    (part,) = parts(managed)
    assert stored([part["path"]]) == [(n,) for n in (0, 2, 4, 6, 8, 1, 3, 5, 7)]


@pytest.mark.unsanitized
@pytest.mark.parametrize("memory_mb", [24, pytest.param(64, marks=pytest.mark.long)])
def test_a_tenant_far_larger_than_memory(cli, tmp_path, memory_mb):
    import needle

    needle.init_lake(tmp_path)
    rng, rows = np.random.default_rng(2), (memory_mb * 2**20 * (10 if memory_mb > 24 else 3)) // 70 // 6
    with needle.open_lake(tmp_path) as lake:
        create_events(lake, lookup_key="org")
        for run in range(6):
            lake.commit("events", noisy(rng, pa.repeat("whale", rows), run * rows))
        command = cli.command("compact", "--lake", tmp_path, "--final", "--memory-mb", memory_mb)
        done = subprocess.run(["/usr/bin/time", "-f", "%M", *command], capture_output=True, check=True)
        assert int(done.stderr.split()[-1]) / 1024 < 1.5 * memory_mb
        assert lake.describe("events")["num_rows"] == 6 * rows


@pytest.mark.parametrize("damage", ["flip", "cut", "gone", "postings"])
def test_a_damaged_part_is_named_and_left_alone(cli, site, managed, damage):
    create_events(managed)
    for run in range(2):
        managed.commit("events", events(*[("a", f"u{n}", n % 2, run * 5000 + n) for n in range(5000)]))
    before = parts(managed)
    victim = Path(before[0]["path"])
    data = bytearray(victim.read_bytes())
    if damage == "flip":
        chunk = pq.read_metadata(victim).row_group(0).column(3)
        data[chunk.data_page_offset + chunk.total_compressed_size - 6] ^= 1
        victim.write_bytes(data)
    elif damage == "cut":
        victim.write_bytes(data[:100])
    elif damage == "gone":
        victim.unlink()
    else:
        side = victim.with_suffix(".needle")
        side.write_bytes(bytes(side.stat().st_size))

    done = cli("compact", "--lake", site.location, "--final", status=1)
    assert victim.stem in done.stderr
    assert f"needle salvage --part t1/{victim.stem}" in done.stderr
    assert parts(managed)[0] == before[0]
    assert [part["level"] for part in parts(managed)] == [0, 1, 1]
    assert [problem["table"] for problem in managed.compact(final=True)["problems"]] == ["events"]


def test_racing_workers_lose_and_double_nothing(cli, site, managed):
    create_events(managed)
    for n in range(8):
        managed.commit("events", events(*[("a", "ann", day, n * 4 + day) for day in range(4)]))
    command = cli.command("compact", "--lake", site.location, "--final")
    workers = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [worker.wait(60) for worker in workers] == [0, 0, 0]
    managed.gc(grace=0)
    assert stored_numbers(managed) == list(range(32))
    assert len(site.objects()) == 8


def test_an_unknown_table_is_refused(cli, site):
    assert "nothing" in cli.fails("compact", "--lake", site.location, "--table", "nothing")
