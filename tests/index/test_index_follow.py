"""Followers, and lookups that meet a vanished file."""

import contextlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import threading
import time

import pyarrow as pa
import pytest

import needle
from support import iceberg_by_hand
from support.daemon import eventually
from support.delta import HandTable, removal


def values(index, key="a", **options):
    if isinstance(index, needle.Index):
        return sorted(index.lookup(key, **options).to_pydict()["v"])
    with needle.open(index, cache_mb=0) as opened:
        return values(opened, key, **options)


def row(*numbers):
    return {"k": ["a"] * len(numbers), "v": list(numbers)}


def settle(follower, **callbacks):
    return eventually(lambda: follower.poll(**callbacks))


@contextlib.contextmanager
def running(*arguments, **options):
    with needle.Follower(*arguments, key_column="k", **options) as follower:
        thread = threading.Thread(target=follower.run)
        thread.start()
        try:
            eventually(lambda: follower.stats()["current"])
            yield follower
        finally:
            follower.close()
            thread.join()


@pytest.fixture
def table(tmp_path):
    return HandTable(tmp_path / "t")


def optimize(table, actions, numbers):
    """Replaces the files by one, and removes them at once, as VACUUM would."""
    merged = table.write(row(*numbers))
    table.commit(*map(removal, actions), merged)
    for action in actions:
        (table.folder / action["add"]["path"]).unlink()
    return merged


def test_the_command_follows_until_a_signal_and_resumes_after_a_kill(cli, table, tmp_path):
    index = tmp_path / "idx"
    table.append(0)
    for stop, status, source in [
        (signal.SIGKILL, -9, ["--data", table.folder, "--key-column", "k"]),
        (signal.SIGTERM, 0, []),
    ]:
        words = cli.command("index", "--index", index, *source, "--follow", "0.02", "--json")
        with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
            try:
                assert json.loads(process.stdout.readline())["as_of"]["version"] == table.version
                table.append(table.version)
                assert json.loads(process.stdout.readline())["as_of"]["version"] == table.version
            finally:
                process.send_signal(stop)
            assert process.wait() == status
    assert values(index) == [0, 1, 2]


@pytest.mark.parametrize(
    "options, status, message",
    [
        (["--key-column", "nope", "--follow", "--settle", "0.01"], 1, "nope"),
        (["--follow", "0"], 2, "seconds"),
        (["--follow", "soon"], 2, "soon"),
        (["--follow", "--fragment", "f"], 2, "--fragment"),
        (["--settle", "1"], 2, "--follow"),
    ],
)
def test_wrong_options_end_the_command(lake, options, status, message):
    lake.write("a.parquet", row(1))
    assert message in lake.run("index", *lake.arguments(*options), status=status).stderr


def test_a_merged_file_is_never_published_beside_its_inputs(lake):
    inputs = [lake.write(f"{n}.parquet", row(n)) for n in (1, 2)]
    with needle.Follower(lake.lake, lake.index, key_column="k", settle=0.05) as follower:
        settle(follower)
        lake.write("merged.parquet", row(1, 2))
        for file in inputs:
            assert follower.poll() is None and not follower.stats()["current"]
            time.sleep(0.06)
            file.unlink()
        assert settle(follower)["num_files"] == 1
        assert values(lake.index) == [1, 2]
        assert follower.poll() is None and follower.stats()["lag_seconds"] == 0


def poll_past_settling(follower, **callbacks):
    follower.poll(**callbacks)
    time.sleep(0.11)
    follower.poll(**callbacks)


@pytest.mark.parametrize("indexed", [True, False])
@pytest.mark.parametrize(
    "size, outputs", [(1, [4]), (50, [200]), (50, [90, 90, 20]), (40_000, [70_000, 60_000, 30_000])]
)
def test_a_merge_that_pauses_is_not_served_twice(lake, indexed, size, outputs):
    numbers, warnings = list(range(4 * size)), []
    inputs = [lake.write(f"{n}.parquet", row(*numbers[n::4])) for n in range(4)]
    with needle.Follower(lake.lake, lake.index, key_column="k", settle=0.1) as follower:
        if indexed:
            settle(follower)
        for n, count in enumerate(outputs):
            part = numbers[sum(outputs[:n]) :][:count]
            lake.write(f"merged{n}.parquet", {"v": pa.array(part[::-1], pa.int32()), "k": ["a"] * count})
        lake.write("other.parquet", row(-1))
        poll_past_settling(follower, log=lambda _, message: warnings.append(message))
        assert values(lake.index) == [-1, *numbers] and not follower.stats()["current"]
        assert len(warnings) == len(outputs) and "merged" in warnings[0]
    with needle.Follower(None, lake.index, settle=0.1) as follower:
        for file in inputs[:-1]:
            file.unlink()
            poll_past_settling(follower)
            assert lake.json("stats")["num_rows"] == len(numbers) + 1
            with pytest.raises(needle.StaleFileError):
                values(lake.index, timeout=0.05)
        inputs[-1].unlink()
        poll_past_settling(follower)
        assert values(lake.index) == [-1, *numbers] and follower.stats()["current"]


@pytest.mark.parametrize(
    "name, new",
    [
        ("p=1/copy", [1, 2]),
        ("p=1/overlap", [2, 5, 6, 7, 8]),
        ("p=1/few values", [0] * 9),
        ("p=2/elsewhere", [1, 2, 3, 4]),
    ],
)
def test_rows_that_merely_repeat_are_published_at_once(lake, name, new):
    old = [[1, 2], [3, 4], [0] * 5, [0] * 6]
    for n, numbers in enumerate(old):
        lake.write(f"p=1/{n}.parquet", row(*numbers))
    with needle.Follower(lake.lake, lake.index, key_column="k", settle=0.1) as follower:
        settle(follower)
        lake.write(f"{name}.parquet", row(*new))
        poll_past_settling(follower)
        assert values(lake.index) == sorted(itertools.chain(new, *old))


def test_a_merge_is_found_among_many_new_files(lake):
    for n in range(40):
        lake.write(f"{n}.parquet", row(*range(n * n, (n + 1) ** 2)))
    lake.write("merged.parquet", row(*range(9, 36)))
    with needle.Follower(lake.lake, lake.index, key_column="k", settle=0.1) as follower:
        assert settle(follower)["num_files"] == 40 and values(lake.index) == list(range(1600))


def test_a_file_that_is_rewritten_without_rest_stays_in_the_index(lake):
    lake.write("a.parquet", row(-1))
    lake.write("b.parquet", row(0))
    with needle.Follower(lake.lake, lake.index, key_column="k", settle=0.05) as follower:
        settle(follower)
        numbers = itertools.count(1)

        def rewrite_and_poll():
            lake.write("b.parquet", row(next(numbers)))
            return follower.poll()

        assert eventually(rewrite_and_poll)["num_files"] == 2


def test_a_merge_that_never_ends_is_published_at_last(lake):
    for n in (1, 2):
        lake.write(f"{n}.parquet", row(n))
    with needle.Follower(lake.lake, lake.index, key_column="k", settle=0.001) as follower:
        settle(follower)
        lake.write("merged.parquet", row(1, 2))
        warnings = []
        eventually(lambda: follower.poll(log=lambda _, text: warnings.append(text)) and len(warnings) == 2)
        assert "beside them" in warnings[1] and values(lake.index) == [1, 1, 2, 2]


def test_a_folder_that_is_merged_without_rest_is_published(lake):
    files, numbers = [lake.write(f"old{n}.parquet", row(n)) for n in range(2)], [0, 1]
    with needle.Follower(lake.lake, lake.index, key_column="k", settle=0.02) as follower:
        settle(follower)

        def merge_and_poll():
            inputs, merged = files[:], lake.write(f"merged{len(numbers)}.parquet", row(*numbers))
            numbers.append(len(numbers))
            files[:] = [merged, lake.write(f"{numbers[-1]}.parquet", row(numbers[-1]))]
            report = follower.poll()
            time.sleep(0.025)
            if report:
                assert values(lake.index) == list(range(report["num_rows"]))
            for file in inputs:
                file.unlink()
            return report

        assert eventually(merge_and_poll)["num_rows"] > 2


def test_a_folder_that_never_rests_is_published_without_its_young_files(lake):
    with needle.Follower(lake.lake, lake.index, key_column="k", settle=0.05) as follower:
        assert follower.poll() is None
        written = []

        def write_and_poll():
            written.append(len(written))
            lake.write(f"{written[-1]}.parquet", row(written[-1]))
            return follower.poll()

        eventually(write_and_poll)
        found = values(lake.index)
        assert found and found == written[: len(found)] and len(found) < len(written)


@pytest.mark.parametrize("fault", ["cut short", "no key", "key of another type", "column of another type"])
@pytest.mark.parametrize("at_first", [False, True])
def test_a_bad_file_is_reported_and_retried_and_stops_no_other(lake, fault, at_first):
    lake.write("a.parquet", row(1))
    warnings = []
    with needle.Follower(lake.lake, lake.index, key_column="k", settle=0.01) as follower:
        if not at_first:
            settle(follower)
        wrong = {
            "no key": {"v": [2]},
            "key of another type": {"k": [2.5], "v": [2]},
            "column of another type": {"k": ["a"], "v": [[2]]},
        }
        bad = lake.write("bad.parquet", wrong.get(fault, row(2)))
        if fault == "cut short":
            bad.write_bytes(bad.read_bytes()[:-9])
        lake.write("c.parquet", row(3))
        report = settle(follower, log=lambda _, message: warnings.append(message))
        assert [file["path"] for file in report["skipped_files"]] == [str(bad)]
        assert "bad.parquet" in warnings[0] and follower.stats()["files_skipped"] == 1
        assert values(lake.index) == [1, 3]
        lake.write("bad.parquet", row(2))
        assert settle(follower)["skipped_files"] == []
        assert values(lake.index) == [1, 2, 3]


def test_a_folder_name_of_the_wrong_type_stops_no_other_file(lake):
    lake.write("day=2024-01-01/a.parquet", row(1))
    with needle.Follower(
        lake.lake, lake.index, key_column="k", column_types=["day:date"], settle=0.01
    ) as follower:
        settle(follower)
        bad = lake.write("day=soon/b.parquet", row(2))
        lake.write("day=2024-01-02/c.parquet", row(3))
        assert [file["path"] for file in settle(follower)["skipped_files"]] == [str(bad)]
        assert values(lake.index) == [1, 3]


@pytest.mark.parametrize("mount_point_stays", [True, False])
def test_a_source_that_vanishes_does_not_empty_the_index(lake, tmp_path, mount_point_stays):
    lake.write("a.parquet", row(1))
    with running(lake.lake, lake.index, interval=0.01, settle=0.01) as follower:
        lake.lake.rename(tmp_path / "away")
        if mount_point_stays:
            lake.lake.mkdir()
        assert str(lake.lake) in eventually(lambda: follower.stats()["error"])
        assert lake.json("stats")["num_files"] == 1 and not follower.stats()["current"]
        (tmp_path / "away").rename(lake.lake)
        eventually(lambda: follower.stats()["current"])
        assert values(lake.index) == [1] and follower.stats()["updates"] == 1


def test_a_table_stays_at_its_version_until_a_bad_commit_is_mended(table, tmp_path):
    table.append(1)
    with needle.Follower(table.folder, tmp_path / "idx", key_column="k") as follower:
        follower.poll()
        file = table.folder / table.append(2)["add"]["path"]
        file.rename(tmp_path / "late")
        with pytest.raises(needle.NeedleError, match=file.name):
            follower.poll()
        assert values(tmp_path / "idx") == [1]
        (tmp_path / "late").rename(file)
        assert follower.poll()["changed"] and values(tmp_path / "idx") == [1, 2]
        shutil.rmtree(tmp_path / "idx")
        assert follower.poll()["num_files"] == 2


@pytest.mark.parametrize("secret", [{"token": "a-secret"}, {"credential": "me:s3 &:cret"}])
def test_a_catalog_is_polled_cheaply_and_no_secret_is_stored(rest_catalog, tmp_path, secret):
    table = rest_catalog.table = iceberg_by_hand.HandTable(tmp_path / "t")
    table.commit(table.data("a", [1]))
    rest_catalog.tokens = ["a-secret"]
    address = needle.IcebergTable(rest_uri=rest_catalog.uri, namespace="db", name="t", **secret)
    with needle.Follower(address, tmp_path / "idx", key_column="k") as follower:
        follower.poll()
        rest_catalog.requests.clear()
        assert follower.poll() is None and len(rest_catalog.requests) == 1
        table.commit(table.data("a", [2]))
        rest_catalog.tokens[:] = ["a-secret"]  # tokens that were issued have expired
        assert follower.poll()["changed"] and values(tmp_path / "idx") == [1, 2]
    stored = b"".join(file.read_bytes() for file in (tmp_path / "idx").rglob("*") if file.is_file())
    assert b"cret" not in stored and b"issued" not in stored


@pytest.mark.parametrize("rest", [False, True])
def test_iceberg_index_follows_and_outlasts_an_outage(cli, rest_catalog, tmp_path, rest):
    table = rest_catalog.table = iceberg_by_hand.HandTable(tmp_path / "t")
    table.commit(table.data("a", [1]))
    where = rest_catalog.where() if rest else ["--table", tmp_path / "t"]
    words = cli.command("iceberg-index", *where, "--index", tmp_path / "idx", "--key-column", "k")
    with subprocess.Popen([*words, "--json", "--follow", "0.02"], stdout=subprocess.PIPE) as process:
        try:
            assert json.loads(process.stdout.readline())["num_rows"] == 1
            if rest:
                rest_catalog.script += [(404, {"error": {"message": "gone", "code": 404}})] * 2
                eventually(lambda: not rest_catalog.script)
            table.commit(table.data("a", [2]))
            assert json.loads(process.stdout.readline())["num_rows"] == 2
        finally:
            process.terminate()
        assert process.wait() == 0


def test_polls_and_updates_leak_no_descriptors(table, tmp_path):
    table.append(0)
    with needle.Follower(table.folder, tmp_path / "idx", key_column="k") as follower:
        follower.poll()
        before = len(os.listdir("/proc/self/fd"))
        for number in range(1, 200):
            if number % 10 == 0:
                table.append(number)
            assert (follower.poll() is None) == (number % 10 != 0)
        assert len(os.listdir("/proc/self/fd")) <= before


@pytest.mark.parametrize("read", ["lookup", "stream", "pinned", "too late"])
def test_a_lookup_runs_again_on_the_newest_state(table, tmp_path, read):
    actions = [table.append(1), table.append(2)]
    needle.build_index(table.folder, tmp_path / "idx", key_column="k")
    with needle.open(tmp_path / "idx", pinned=read == "pinned") as index:
        stream = index.stream(["a"], where="v > 1", columns=["v"]) if read == "stream" else None
        optimize(table, actions[1:], [2, 3])
        if read != "too late":
            needle.build_index(None, tmp_path / "idx")
        if read == "lookup":
            assert values(index) == [1, 2, 3]
        elif stream:
            index.close()
            assert pa.table(stream)["v"].to_pylist() == [2, 3]
        else:
            with pytest.raises(needle.StaleFileError):
                values(index)


def test_a_file_that_only_a_later_batch_needs_is_missed_before_the_first(table, tmp_path):
    table.commit(table.write(row(*range(200_000)), name="a.parquet"))
    last = table.write(row(-1), name="b.parquet")
    table.commit(last)
    needle.build_index(table.folder, tmp_path / "idx", key_column="k")
    with needle.open(tmp_path / "idx") as index:
        optimize(table, [last], [-1])
        needle.build_index(None, tmp_path / "idx")
        assert values(index) == list(range(-1, 200_000))


def test_sql_runs_again_too(table, tmp_path):
    action = table.append(1)
    needle.build_index(table.folder, tmp_path / "idx", key_column="k")
    with needle.open(tmp_path / "idx") as index:
        optimize(table, [action], [1, 2])
        needle.build_index(None, tmp_path / "idx")
        assert index.sql("SELECT count(*) AS n FROM hits", key="a").to_pydict() == {"n": [2]}


def test_a_lookup_wakes_a_follower_and_waits_for_it(cli, table, tmp_path):
    action, index = table.append(1), tmp_path / "idx"
    with running(table.folder, index, interval=3600):
        action = optimize(table, [action], [1])
        assert cli.json("query", "a", "--index", index)["rows"] == [{"k": "a", "v": 1}]
        (table.folder / action["add"]["path"]).unlink()
        with pytest.raises(needle.StaleFileError):
            values(index, timeout=0.2)


@pytest.mark.parametrize("remote", [False, True])
def test_no_lookup_fails_while_two_followers_race_an_optimizer(table, tmp_path, remote, s3, monkeypatch):
    for name, value in s3.env().items():
        if remote and value is not None:
            monkeypatch.setenv(name, value)
    root = f"{s3.uri}/idx" if remote else tmp_path / "idx"
    actions, done, seen = [table.append(0)], threading.Event(), []

    def read(index):
        while not done.is_set():
            try:
                seen.append(values(index))
            except needle.NeedleError as failure:
                seen.append(failure)
            time.sleep(0.001)

    with (
        running(table.folder, root, interval=0.02),
        running(None, root, interval=0.03),
        needle.open(root, cache_mb=0) as index,
    ):
        reader = threading.Thread(target=read, args=(index,))
        reader.start()
        try:
            for number in range(1, 13):
                actions.append(table.append(number))
                if number % 3 == 0:
                    actions = [optimize(table, actions, range(number + 1))]
                time.sleep(0.03)
            eventually(lambda: seen and seen[-1] == list(range(13)))
        finally:
            done.set()
            reader.join()
    assert [found for found in seen if not isinstance(found, list) or found != list(range(len(found)))] == []
