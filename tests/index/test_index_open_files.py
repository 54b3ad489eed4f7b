"""Index files that another program changes while they are open give an error, not a signal or other rows."""

import os
import shutil
import signal
import subprocess
import sys
import threading

import numpy as np
import pyarrow as pa
import pytest

import needle
from support.changing import overwrite

ROWS = 100_000
DAMAGE = {
    "emptied": lambda path: os.truncate(path, 0),
    "cut short": lambda path: os.truncate(path, path.stat().st_size // 2),
    "zeros": lambda path: overwrite(path, bytes(path.stat().st_size)),
    "noise": lambda path: overwrite(path, np.random.default_rng(1).bytes(path.stat().st_size)),
}
each_damage = pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)


@pytest.fixture
def fragment(lake):
    lake.write("a.parquet", {"k": np.arange(ROWS), "v": np.arange(ROWS) * 2})
    lake.build()
    (path,) = lake.index.glob("fragments/*.fragment")
    return path


def values(rows):
    return pa.table(rows)["v"].to_pylist()


@each_damage
def test_a_fragment(lake, fragment, damage):
    good = fragment.read_bytes()
    with needle.open(lake.index) as index, index.query([7]) as begun:
        assert values(index.lookup(7)) == [14]
        damage(fragment)
        for read in (lambda: list(begun), lambda: index.lookup(7), lambda: index.lookup(70_000), index.stats):
            with pytest.raises(needle.CorruptError, match=fragment.name):
                read()
        fragment.write_bytes(good)
        assert index.refresh()
        assert values(index.lookup(7)) == [14]


@each_damage
def test_a_state_does_not_lose_its_masks(lake, fragment, damage):
    lake.run("forget", "--key", 7)
    state = max(lake.index.glob("fragments/*.state"))
    with needle.open(lake.index) as index:
        assert values(index.lookup(7)) == []
        damage(state)
        with pytest.raises(needle.CorruptError, match=state.name):
            index.lookup(7)


@each_damage
def test_a_sidecar(managed, site, damage):
    managed.create_table("t", "k:int64,v:int64", packing_key="k")
    managed.ingest("t", pa.table({"k": np.arange(5000), "v": np.arange(5000) * 2}))
    (side,) = [path for path in site.objects() if path.suffix != ".parquet"]
    good = side.read_bytes()
    assert values(managed.lookup(7, table="t")) == [14]
    damage(side)
    with pytest.raises(needle.CorruptError, match=side.name):
        managed.lookup(7, table="t")
    side.write_bytes(good)
    assert values(managed.lookup(7, table="t")) == [14]


def test_changes_that_leave_the_bytes_do_no_harm(lake, fragment, tmp_path):
    with needle.open(lake.index) as index:
        for change in (
            lambda: fragment.chmod(0o400),
            lambda: os.link(fragment, tmp_path / "backup"),
            fragment.unlink,
        ):
            assert values(index.lookup(7)) == [14]
            change()
        assert values(index.lookup(70_000)) == [140_000]


def test_truncation_in_the_middle_of_lookups(lake, fragment):
    good, keys, outcomes = fragment.read_bytes(), list(range(0, ROWS, 50)), []

    def look_up(index, running):
        try:
            for _ in range(1000):
                assert values(index.lookup_many(keys)) == [2 * key for key in keys]
                running.set()
        except needle.CorruptError:
            outcomes.append("error")
        finally:
            running.set()

    for _ in range(10):
        fragment.write_bytes(good)
        with needle.open(lake.index) as index:
            reader = threading.Thread(target=look_up, args=(index, running := threading.Event()))
            reader.start()
            running.wait()
            os.truncate(fragment, 4096)
            reader.join()
    assert outcomes == ["error"] * 10


@pytest.mark.unsanitized
@pytest.mark.parametrize("options", [[], ["-X", "faulthandler"]])
def test_the_programs_own_bus_error_still_ends_it(lake, fragment, tmp_path, options):
    program = """if True:
        import mmap, needle, sys
        index = needle.open(sys.argv[1])
        with open(sys.argv[2], "w+b") as file:
            file.truncate(8192)
            own = mmap.mmap(file.fileno(), 8192)
            file.truncate(0)
            own[5000]"""
    command = [sys.executable, *options, "-c", program, lake.index, tmp_path / "own"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == -signal.SIGBUS
    assert ("Bus error" in done.stderr) == bool(options)


@pytest.mark.unsanitized
def test_a_program_that_mends_no_fault_gets_the_error_too(lake, fragment):
    program = """if True:
        import faulthandler, needle, os, sys
        index = needle.open(sys.argv[1])
        faulthandler.enable()
        os.truncate(sys.argv[2], 4096)
        try:
            index.lookup(70_000)
        except needle.CorruptError as error:
            print(error)"""
    done = subprocess.run(
        [sys.executable, "-c", program, lake.index, fragment], capture_output=True, text=True
    )
    assert (done.returncode, "cut short" in done.stdout) == (0, True)


@pytest.fixture
def remote(lake, fragment, s3, monkeypatch):
    for name, value in s3.env().items():
        monkeypatch.setenv(name, value)
    s3.add_folder(lake.index, "idx")
    return f"{s3.uri}/idx"


@each_damage
def test_a_mirror_heals(remote, tmp_path, damage):
    with needle.open(remote, mirror_dir=tmp_path / "mirror") as index:
        assert values(index.lookup(7)) == [14]
        damage(next((tmp_path / "mirror").rglob("*.fragment")))
        try:
            assert values(index.lookup(7)) == [14]
        except needle.NeedleError as error:
            assert "mirror" in str(error)
            assert index.refresh()
        assert values(index.lookup(70_000)) == [140_000]


def test_a_mirror_on_a_full_tmpfs(cli, remote, tmp_path):
    mount = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs -o size=16k none "$0" && "$@"',
    ]
    if (
        not shutil.which("unshare")
        or subprocess.run([*mount, tmp_path, "true"], capture_output=True).returncode
    ):
        pytest.skip("this machine lets no test mount a tmpfs")
    (tmp_path / "small").mkdir()
    command = [*mount, tmp_path / "small", *cli.command("query", 7, "--index", remote)]
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "small")}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert "mirror" in done.stderr and "No space left" in done.stderr
