"""The index over time: later runs, settings, compaction, forgetting and verifying."""

import json
import os
import shutil

import pyarrow as pa
import pytest


@pytest.fixture
def two(lake):
    lake.write("a.parquet", {"k": ["x", "x", "y"], "v": [1, 2, 3], "d": ["p", "q", "p"]})
    lake.write("c.parquet", {"k": ["x", "z"], "v": [4, 5], "d": ["p", "p"]})
    return lake


def counts(report):
    return [report[f"files_{name}"] for name in ("scanned", "dropped", "unchanged")]


def test_a_later_run_scans_only_what_is_new_or_changed(two):
    assert counts(two.build()) == [2, 0, 0]
    two.write("b.parquet", {"k": ["x"], "v": [9], "d": ["p"]})
    report = two.json("index")
    assert (counts(report), report["num_fragments"]) == ([1, 0, 2], 2)
    assert two.values("x") == [1, 2, 9, 4]

    two.write("a.parquet", {"k": ["w"], "v": [7], "d": ["p"]})
    (two.lake / "c.parquet").unlink()
    assert counts(two.json("index")) == [1, 1, 1]
    assert two.values("w", "x", "y", "z") == [7, 9]
    stats = two.json("stats")
    assert [stats[f"num_{name}"] for name in ("keys", "entries", "files", "fragments")] == [2, 2, 2, 2]


def test_with_nothing_new_nothing_is_written(two):
    first = two.build()
    before = two.contents()
    again = two.build()
    assert (again["changed"], again["fragment"], again["as_of"]) == (False, None, first["as_of"])
    assert two.json("compact")["changed"] is False
    assert two.contents() == before


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--key-column", "v"], 'key column (key-column) "k", not "v"'),
        (["--key-column", "k,v"], "key column"),
        (["--time-column", "v"], "time column"),
        (["--covering", "max(v)"], 'covering "sum(v)", not "max(v)"'),
        (["--dimension", "v AS d"], 'dimension "d", not "v AS d"'),
    ],
)
def test_other_settings_are_refused_by_name(two, options, named):
    two.build("--covering", "sum(v)", "--dimension", "d")
    assert named in two.fails("index", *options)
    assert two.json("index", "--covering", " SUM( v ) as sum_v", "--dimension", "d")["changed"] is False


def test_a_vanished_folder_does_not_empty_the_index(two):
    two.build()
    before = two.contents()
    shutil.rmtree(two.lake)
    assert str(two.lake) in two.fails("index")
    assert two.contents() == before


def test_an_emptied_folder_empties_it_with_a_warning(two):
    two.build()
    for path in two.lake.iterdir():
        path.unlink()
    assert "2 indexed files" in two.run("index").stderr
    assert (two.rows("x"), two.json("stats")["num_fragments"]) == ([], 0)
    two.write("a.parquet", {"k": ["x"], "v": [8]})
    two.json("index")
    assert two.rows("x") == [{"k": "x", "v": 8}]


def test_a_first_build_that_fails_leaves_nothing(lake):
    assert "no Parquet files" in lake.build_fails()
    lake.write("a.parquet", {"other": [1]})
    assert "other" in lake.build_fails()
    assert not lake.index.exists()


def test_a_remembered_file_may_go(two):
    two.json("index", "--data", two.lake / "a.parquet", two.lake / "c.parquet", "--key-column", "k")
    (two.lake / "a.parquet").unlink()
    assert counts(two.json("index")) == [0, 1, 1]
    (two.lake / "c.parquet").unlink()
    assert "c.parquet" in two.fails("index")


def test_replaced_fragments_stay_for_one_generation(two):
    two.build()
    two.write("b.parquet", {"k": ["x"], "v": [9], "d": ["p"]})
    two.json("index")
    old = {name for name in two.objects() if name.endswith(".fragment")}
    report = two.json("compact", "--fragment", "all")
    assert (report["fragments_merged"], report["fragments"]) == (2, ["all"])
    assert old < set(two.objects())
    two.json("forget", "--key", "nobody")
    assert not old & set(two.objects())
    assert two.values("x") == [1, 2, 9, 4]


@pytest.mark.parametrize("name", ["../up", "a/b", ".hidden", "a b", "é", 'q"', "x" * 129, "a\nb"])
def test_fragment_names_are_checked(two, name):
    assert "fragment name" in two.build_fails("--fragment", name)
    assert not two.index.exists()


def test_a_fragment_name_is_used_once(two):
    two.build("--fragment", "day=2024-01-01")
    two.write("b.parquet", {"k": ["x"], "v": [9], "d": ["p"]})
    assert "already has a fragment" in two.fails("index", "--fragment", "day=2024-01-01")


def test_a_forgotten_key_stays_out_of_everything(lake):
    secret = "someone@example.org"
    lake.write("a.parquet", {"k": [secret, "y", secret], "v": [1, 2, 3], "d": ["p", "p", "only-theirs"]})
    lake.build("--covering", "sum(v)", "--dimension", "d", "--dimension", "v:sorted")
    assert lake.json("forget", "--key", secret)["rows_hidden"] == 2

    def check(visible, holders):
        reply = lake.json("query", secret)
        assert (reply["rows"], reply["covering_values"]) == ([], [])
        assert lake.values("--dimension", "d", "p", "only-theirs") == visible
        assert lake.values("--dimension", "v", "--range-start", "0", "--range-end", "99") == visible
        covering = lake.json("query", "p", "--dimension", "d", "--covering-only")["covering_values"]
        assert sum(item["value_count"] for item in covering) == len(visible)
        assert lake.json("stats")["num_keys"] == 1
        report = lake.json("forget", "--key", secret, "--check")
        assert (report["changed"], report["rows_hidden"]) == (False, 0)
        assert report["files_holding_key"] == [str(lake.lake / name) for name in holders]
        assert lake.json("verify", "--deep")["ok"]

    check([2], ["a.parquet"])
    lake.write("b.parquet", {"k": ["y", secret], "v": [4, 5], "d": ["p", "p"]})
    lake.json("index")
    check([2, 4], ["a.parquet", "b.parquet"])
    lake.json("compact")
    check([2, 4], ["a.parquet", "b.parquet"])

    lake.write("a.parquet", {"k": ["y"], "v": [2], "d": ["p"]})
    assert lake.json("forget", "--key", secret, "--check")["files_holding_key"] == [
        str(lake.lake / "b.parquet")
    ]
    lake.json("index")
    check([2, 4], ["b.parquet"])
    assert not any(b"example.org" in data or b"only-theirs" in data for data in lake.contents().values())


def test_a_key_can_be_forgotten_before_it_arrives(lake):
    lake.write("a.parquet", {"k": [1]})
    lake.build()
    assert "abc" in lake.fails("forget", "--key", "abc")
    lake.json("forget", "--key", "2")
    lake.write("b.parquet", {"k": [2, 3]})
    lake.json("index")
    assert lake.values("1", "2", "3", column="k") == [1, 3]


def test_no_change_of_the_keys_type_brings_a_forgotten_key_back(lake):
    def rewrite(keys):
        lake.write("a.parquet", {"k": keys, "v": [10, 20]})

    rewrite(pa.nulls(2))
    lake.build()
    assert "no type yet" in lake.fails("forget", "--key", "2")
    rewrite(pa.array([1, 2], pa.int32()))
    lake.json("index")
    lake.json("forget", "--key", "2")
    for keys, visible in [([1, 2], [10]), (pa.nulls(2), [])]:
        rewrite(keys)
        lake.json("index")
        assert lake.values("1", "2") == visible
        rewrite(["1", "2"])
        assert "would bring forgotten keys back" in lake.fails("index")


def test_the_check_sees_files_that_are_not_indexed_yet(two):
    two.build()
    two.write("b.parquet", {"k": ["y"]})
    two.write("c.parquet", {"k": ["z", "y"]})
    two.write("d.parquet", {"k": ["z"]})
    (two.lake / "half-written.parquet").write_bytes(b"PAR1")
    done = two.run("forget", "--key", "y", "--check", "--json")
    assert json.loads(done.stdout)["files_holding_key"] == [f"{two.lake}/{name}.parquet" for name in "abc"]
    assert f"not checked for the key: {two.lake}/half-written.parquet" in done.stderr


def test_compacting_twice_removes_a_forgotten_keys_bytes(lake):
    def kept():
        return any(b"example.org" in data for data in lake.contents().values())

    lake.write("a.parquet", {"k": ["someone@example.org", "y"], "v": [1, 2]})
    lake.build()
    lake.json("forget", "--key", "someone@example.org")
    assert "Merged 1 fragment" in lake.run("compact").stdout
    assert kept()
    assert "Removed the replaced fragments" in lake.run("compact").stdout
    assert not kept()
    assert not lake.json("compact")["changed"]
    assert lake.values("y", "someone@example.org") == [2]


@pytest.mark.parametrize("command", [["compact"], ["forget", "--key", "x"]])
def test_maintenance_needs_an_index(lake, command):
    assert "no index" in lake.fails(*command)
    assert not lake.index.exists()


def test_verify_names_each_stale_file(two):
    two.build()
    os.utime(two.lake / "a.parquet", (1, 1))
    (two.lake / "c.parquet").unlink()
    problems = two.json("verify", status=1)["problems"]
    assert [(p["error"], os.path.basename(p["path"])) for p in problems] == [
        ("stale_file_identity", "a.parquet"),
        ("stale_file_identity", "c.parquet"),
    ]


def test_deep_verify_sees_a_change_that_kept_size_and_time(lake):
    path = lake.write("a.parquet", {"k": ["aa", "bb"]}, compression="none")
    lake.build()
    was = path.stat()
    lake.write("a.parquet", {"k": ["bb", "aa"]}, compression="none")
    os.utime(path, ns=(was.st_atime_ns, was.st_mtime_ns))
    assert lake.json("verify")["ok"]
    assert "checksum" in lake.json("verify", "--deep", status=1)["problems"][0]["message"]


def test_deep_verify_checks_pages_that_no_lookup_has_touched(lake):
    lake.write("a.parquet", {"k": range(20_000)})
    lake.build()
    assert lake.json("verify", "--deep")["rows_sampled"] > 200
    (path,) = lake.index.glob("fragments/*.fragment")
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 4
    path.write_bytes(data)
    (problem,) = lake.json("verify", "--deep", status=1)["problems"]
    assert (problem["error"], problem["path"]) == ("corrupt", str(path))
