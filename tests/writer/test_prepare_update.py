"""`needle prepare --update` rewrites what changed. No failure leaves a wrong output that looks whole."""

import contextlib
import glob
import os
import random
import shutil
import subprocess

import duckdb
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle
from support.minio import minio  # noqa: F401
from support.paths import SOURCE_DIR
from support.proxy import Proxy


def save(lake, name, first, rows=30, **more):
    """Each row has its own `n`, and one of three keys."""
    numbers = range(first, first + rows)
    columns = {"key": [n % 3 for n in numbers], "n": numbers, "kind": [f"k{n % 2}" for n in numbers]}
    (lake / name).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns | {k: [v] * rows for k, v in more.items()}), lake / name)


def numbers(folder):
    return sorted(pq.read_table(folder)["n"].to_pylist())


def indexed_numbers(root):
    with needle.open(root, cache_mb=0) as index:
        return sorted(pa.table(index.lookup_many([0, 1, 2]))["n"].to_pylist())


def files(folder):
    return {str(p.relative_to(folder)): p.stat().st_mtime_ns for p in folder.rglob("*") if p.is_file()}


def counts(report):
    return report["partitions_written"], report["partitions_unchanged"], report["files_removed"]


@pytest.fixture
def lake(tmp_path):
    for day in (1, 2, 3):
        save(tmp_path / "lake", f"day={day}/a.parquet", 100 * day)
    return tmp_path / "lake"


def change(lake):
    save(lake, "day=2/b.parquet", 250)
    shutil.rmtree(lake / "day=3")
    save(lake, "day=4/a.parquet", 300)  # the rows of day 3 move here


def update(lake, **options):
    return needle.prepare(lake, lake.parent / "out", **{"key_column": "key", "update": True} | options)


def test_only_changed_partitions_are_rewritten(cli, lake, tmp_path):
    out, root = tmp_path / "out", tmp_path / "idx"
    command = ["prepare", "--data", lake, "--out", out, "--key-column", "key", "--index", root]
    cli(*command, "--mode", "row-groups")
    (out / "day=1/.notes").write_text("kept")
    before = files(out)
    assert counts(cli.json(*command, "--update")) == (0, 3, 0)
    assert files(out) == before

    change(lake)
    assert "Kept 1 unchanged partition, and removed 2 outdated files" in cli(*command, "--update").stdout
    assert {name for name, time in files(out).items() if before.get(name) == time} == {
        "day=1/.notes",
        "day=1/part-00000.parquet",
    }
    assert sorted(os.listdir(out)) == ["_SUCCESS", "day=1", "day=2", "day=4"]
    assert sorted(os.listdir(tmp_path)) == ["idx", "lake", "out"]
    assert numbers(out) == numbers(lake) == indexed_numbers(root)
    assert all(b'"row-groups"' in pq.read_metadata(p).metadata[b"needle.layout"] for p in out.glob("*/p*"))
    assert not needle.build_index(None, root)["changed"]

    save(lake, "day=1/a.parquet", 900)
    (lake / "day=2/a.parquet").unlink()
    assert counts(cli.json(*command, "--update")) == (2, 1, 2)
    assert numbers(out) == numbers(lake) == indexed_numbers(root)


@pytest.mark.parametrize(
    "options",
    [{"mode": "sorted"}, {"level": 3}, {"key_column": "n"}, {"time_column": "n"}, {"partition_by": "kind"}],
)
def test_other_options_rewrite_everything(lake, tmp_path, options):
    assert counts(update(lake)) == (3, 0, 0)
    assert counts(update(lake, **options)) == (3, 0, 3)
    assert counts(update(lake, threads=1, memory_mb=50, **options)) == (0, 3, 0)
    assert numbers(tmp_path / "out") == numbers(lake)


def test_a_new_column_reaches_every_file(lake, tmp_path):
    update(lake, index=tmp_path / "idx")
    save(lake, "day=4/a.parquet", 400, extra=1.5)
    assert counts(update(lake, index=tmp_path / "idx")) == (4, 0, 3)
    assert all("extra" in pq.read_schema(path).names for path in (tmp_path / "out").glob("*/*"))
    with needle.open(tmp_path / "idx") as index:
        assert pa.table(index.lookup(1))["extra"].drop_null().to_pylist() == [1.5] * 10


@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 20)])
@pytest.mark.parametrize("kind", ["k0", "k1"])
def test_a_lost_output_file_is_written_again(lake, tmp_path, harm, kind):
    update(lake, partition_by="kind")
    harm(tmp_path / f"out/day=2/kind={kind}/part-00000.parquet")
    assert counts(update(lake, partition_by="kind"))[:2] == (1, 2)
    assert numbers(tmp_path / "out") == numbers(lake)


def test_an_output_of_the_first_release_is_rewritten_once(lake, tmp_path):
    shutil.copytree(SOURCE_DIR / "tests/releases/0.1.0/bucket/interleaved", tmp_path / "out")
    report = update(lake)
    assert (report["mode"], counts(report)) == ("interleaved", (3, 0, 1))
    assert counts(update(lake)) == (0, 3, 0)
    assert numbers(tmp_path / "out") == numbers(lake)


@pytest.mark.parametrize("name", ["theirs.parquet", "day=1/part-00007.parquet"])
@pytest.mark.parametrize("prepared", [False, True])
def test_files_of_other_writers_are_never_removed(lake, tmp_path, name, prepared):
    if prepared:
        update(lake)
    save(tmp_path / "out", name, 0)
    before = files(tmp_path / "out")
    with pytest.raises(needle.NeedleError, match=f"{name}, which prepare did not write"):
        update(lake, mode="sorted")
    assert files(tmp_path / "out") == before


def test_refusals_change_nothing(lake, tmp_path):
    (tmp_path / "papers").mkdir()
    (tmp_path / "papers/thesis.txt").write_text("mine")
    with pytest.raises(needle.NeedleError, match="no readable output of prepare"):
        needle.prepare(lake, tmp_path / "papers", key_column="key", update=True)

    update(lake)
    before = files(tmp_path / "out")
    change(lake)
    with pytest.raises(needle.NeedleError, match="needs files"):
        needle.prepare(pq.read_table(lake), tmp_path / "out", key_column="key", update=True)
    with pytest.raises(needle.NeedleError, match="nothing"):
        update(lake, key_column="nothing")

    def interfere(stage, done, total):
        if stage == "prepare":
            update(lake)

    with pytest.raises(needle.NeedleError, match="another run is writing"):
        update(lake, progress=interfere)
    assert files(tmp_path / "out") == before
    assert sorted(os.listdir(tmp_path)) == ["lake", "out", "papers"]


def test_random_histories(tmp_path):
    rng, lake = random.Random(18), tmp_path / "lake"
    save(lake, "day=9/a.parquet", 0)
    for step in range(1, 16):
        for again in range(rng.randrange(3)):
            name = f"day={rng.randrange(3)}/{rng.choice('ab')}.parquet"
            (lake / name).unlink(missing_ok=True)
            if rng.random() < 0.7:
                save(lake, name, 1000 * step + 100 * again, rows=rng.randrange(1, 40))
        update(lake, index=tmp_path / "idx", partition_by="kind" if step % 8 > 4 else None)
        assert numbers(tmp_path / "out") == numbers(lake) == indexed_numbers(tmp_path / "idx")


def readings(out):
    """What each engine that lists the folder reads from it, unless it fails."""
    with duckdb.connect(config={"threads": 1}) as engine:
        for read in (
            lambda: numbers(out),
            lambda: polars.scan_parquet(f"{out}/").collect()["n"],
            lambda: [n for (n,) in engine.execute(f"select n from '{out}/*/*.parquet'").fetchall()],
            lambda: [n for path in glob.glob(f"{out}/*/*.parquet") for n in numbers(path)],
        ):
            with contextlib.suppress(pa.ArrowInvalid, polars.exceptions.PolarsError, duckdb.Error):
                yield sorted(read())


CALLS = ["write", "mkdir", "rename", "renameat", "renameat2", "linkat", "unlink", "unlinkat", "rmdir"]


@pytest.mark.unsanitized
@pytest.mark.parametrize("fault", ["signal=KILL", "error=ENOSPC"])
@pytest.mark.parametrize("edit", [change, lambda lake: save(lake, "day=4/a.parquet", 400)])
def test_a_kill_or_a_full_disk_at_every_step(cli, lake, tmp_path, edit, fault):
    out, root, steps = tmp_path / "out", tmp_path / "idx", 0
    update(lake, index=root)
    old = numbers(lake)
    edit(lake)
    new = numbers(lake)
    for name in ("out", "idx"):
        shutil.copytree(tmp_path / name, tmp_path / "saved" / name)
    command = [cli.path, "prepare", "--data", lake, "--out", out, "--key-column", "key", "--index", root]

    for call in CALLS:
        for nth in range(1, 100):
            for name in ("out", "idx"):
                shutil.rmtree(tmp_path / name)
                shutil.copytree(tmp_path / "saved" / name, tmp_path / name)
            strace = ["strace", "-fo", tmp_path / "trace", f"-einject=?{call}:{fault}:when={nth}+"]
            done = subprocess.run([*strace, *command, "--update", "--threads", "1"], capture_output=True)
            if done.returncode == 0:
                assert numbers(out) == new == indexed_numbers(root)
                break
            steps += 1
            assert all(found in (old, new) for found in readings(out)), (call, nth)
            assert indexed_numbers(root) in (old, new)
            with contextlib.suppress(needle.NeedleError):
                needle.build_index(out, tmp_path / "fresh", key_column="key")
                assert indexed_numbers(tmp_path / "fresh") in (old, new)
            shutil.rmtree(tmp_path / "fresh", ignore_errors=True)

            update(lake, index=root)
            assert list(readings(out)) == [new] * 4 and indexed_numbers(root) == new
            assert len(files(out)) == 1 + len(os.listdir(lake)) and (out / "_SUCCESS").exists()
            assert not list(tmp_path.glob(".*"))
    assert steps >= 8


def download(server, bucket, folder):
    shutil.rmtree(folder, ignore_errors=True)
    for item in server.client.list_objects_v2(Bucket=bucket, Prefix="out/")["Contents"]:
        path = folder / item["Key"].removeprefix("out/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(server.client.get_object(Bucket=bucket, Key=item["Key"])["Body"].read())
    return folder


@pytest.mark.services
def test_a_kill_after_every_write_to_a_store(cli, minio, lake, tmp_path, monkeypatch):  # noqa: F811
    for name, value in minio.env().items():
        monkeypatch.setenv(name, value)
    shutil.copytree(lake, tmp_path / "before")
    old = numbers(lake)
    change(lake)
    new = numbers(lake)

    with Proxy(minio.port) as proxy:
        for nth in range(1, 100):
            bucket, writes = minio.bucket(), []
            out, root = f"s3://{bucket}/out", f"s3://{bucket}/idx"
            needle.prepare(tmp_path / "before", out, key_column="key", index=root)
            process = None

            def kill(entry, reply):
                if entry.method in ("PUT", "POST", "DELETE"):
                    writes.append(entry)  # noqa: B023
                    if len(writes) == nth:  # noqa: B023
                        process.kill()  # noqa: B023

            proxy.fault = kill
            command = ["prepare", "--data", lake, "--out", out, "--key-column", "key", "--index", root]
            env = os.environ | minio.env(proxy.endpoint)
            process = subprocess.Popen([cli.path, *command, "--update"], env=env, stdout=subprocess.DEVNULL)
            finished = process.wait(60) == 0
            assert all(found in (old, new) for found in readings(download(minio, bucket, tmp_path / "copy")))
            assert indexed_numbers(root) in (old, new)

            report = needle.prepare(lake, out, key_column="key", index=root, update=True)
            assert list(readings(download(minio, bucket, tmp_path / "copy"))) == [new] * 4
            assert len(files(tmp_path / "copy")) == 4 and indexed_numbers(root) == new
            if finished:
                break
    assert nth > 15 and counts(report) == (0, 3, 0)


@pytest.mark.services
def test_an_update_that_overtakes_another_on_a_store(cli, minio, lake, tmp_path, monkeypatch):  # noqa: F811
    """The first update waits after its nth write, while a second runs from start to end."""
    for name, value in minio.env().items():
        monkeypatch.setenv(name, value)
    shutil.copytree(lake, tmp_path / "before")
    change(lake)
    new = numbers(lake)

    with Proxy(minio.port) as proxy:
        for nth in range(1, 100):
            bucket, writes = minio.bucket(), []
            out = f"s3://{bucket}/out"
            needle.prepare(tmp_path / "before", out, key_column="key")

            def overtake(entry, reply):
                if entry.method in ("PUT", "POST", "DELETE"):
                    writes.append(entry)  # noqa: B023
                    if len(writes) == nth:  # noqa: B023
                        needle.prepare(lake, out, key_column="key", update=True)  # noqa: B023

            proxy.fault = overtake
            command = [cli.path, "prepare", "--data", lake, "--out", out, "--key-column", "key", "--update"]
            subprocess.run(
                command, env=os.environ | minio.env(proxy.endpoint), capture_output=True, timeout=60
            )
            assert all(found == new for found in readings(download(minio, bucket, tmp_path / "copy"))), nth

            needle.prepare(lake, out, key_column="key", update=True)
            assert list(readings(download(minio, bucket, tmp_path / "copy"))) == [new] * 4, nth
            if len(writes) < nth:
                break
    assert nth > 10
