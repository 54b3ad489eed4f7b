"""Damaged parts: verify names them, upkeep goes on around them, and salvage replaces them."""

import collections
import hashlib
import random
import shutil
import struct
import threading
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.managed import Site
from support.paths import SOURCE_DIR
from support.upkeep import MARKER, NOW, create_events, events, holders, numbers, parts

ROWS = 6000


@pytest.fixture
def folder_lake(tmp_path):
    with Site(tmp_path).init().open(cache_mb=0) as lake:
        create_events(lake)
        yield lake


def fill(lake, count=ROWS):
    """One part of four tenants, whose notes fill many extents. The user of row 0 is the marker."""
    rows = {
        "org": [f"org{n % 4}" for n in range(count)],
        "user": [f"u{n % 600}" if n else MARKER for n in range(count)],
        "timestamp": pa.array([NOW] * count, pa.timestamp("ms", "UTC")),
        "n": list(range(count)),
        "note": [note_of(n) for n in range(count)],
    }
    lake.commit("events", pa.table(rows))
    return Path(parts(lake)[-1]["path"])


def note_of(n):
    return hashlib.sha256(str(n).encode()).hexdigest()


def checked_numbers(lake):
    rows = pa.table(lake.scan("events")).to_pylist()
    assert all((row["org"], row["note"]) == (f"org{row['n'] % 4}", note_of(row["n"])) for row in rows)
    return sorted(row["n"] for row in rows)


def flip(path, at=None):
    data = bytearray(path.read_bytes())
    data[len(data) // 2 if at is None else at] ^= 4
    path.write_bytes(data)


DAMAGE = {
    "data flipped": flip,
    "data cut": lambda path: path.write_bytes(path.read_bytes()[:-60000]),
    "data missing": Path.unlink,
    "footer flipped": lambda path: flip(path, -20),
    "side flipped": lambda path: flip(path.with_suffix(".needle")),
    "side missing": lambda path: path.with_suffix(".needle").unlink(),
}


def test_verify_names_every_damaged_object(cli, site, managed):
    create_events(managed)
    managed.commit("events", events(*[("a", "ann", day, day) for day in range(6)]))
    lake = ("--lake", site.location)
    assert "Checked 6 parts: all is in order" in cli("verify", *lake, "--deep").stdout
    data = [Path(part["path"]) for part in parts(managed)]
    sides = [path.with_suffix(".needle") for path in data]
    plain, hidden = [data[0], sides[0], sides[1]], [data[2], sides[3], data[4]]
    data[0].unlink()
    sides[0].unlink()
    sides[1].write_bytes(b"short")
    flip(data[2])
    flip(sides[3])
    flip(data[4], -20)
    data[5].touch()

    assert [problem["path"] for problem in managed.verify()["problems"]] == list(map(str, plain))
    report = managed.verify(deep=True)
    assert [problem["path"] for problem in report["problems"]] == list(map(str, plain + hidden))
    shown = cli("verify", *lake, "--deep", status=1).stdout
    assert all(path.name in shown and f"salvage --part t1/{path.stem}" in shown for path in plain + hidden)
    assert cli.json("verify", *lake, status=1)["error"] == "not_found"


def test_verify_raises_no_alarm_for_parts_that_are_collected_meanwhile(folder_lake):
    for n in range(12):
        folder_lake.commit("events", events(("a", "ann", 0, n)))
    once = threading.Lock()

    def replace_all(*_):
        if once.acquire(blocking=False):
            folder_lake.compact(final=True)
            folder_lake.gc(grace=0)
            flip(Path(parts(folder_lake)[0]["path"]))

    report = folder_lake.verify(deep=True, progress=replace_all)
    assert [problem["path"] for problem in report["problems"]] == [parts(folder_lake)[0]["path"]]


@pytest.mark.parametrize("damage", DAMAGE)
def test_salvage_ends_an_erasure_that_a_damaged_part_holds(cli, tmp_path, folder_lake, damage):
    lake, where = folder_lake, ("--lake", tmp_path / "lake")
    path = fill(lake)
    DAMAGE[damage](path)
    erasure = lake.erase("events", namespace="org0", key=MARKER)
    assert erasure["rows"] == 1
    preview = lake.salvage(dry_run=True)
    assert [part["masked_rows"] for part in parts(lake)] == [1]
    if damage.startswith("data") or damage == "side missing":
        assert not lake.compact()["ok"]
        held = [hold for hold in lake.receipt(erasure["id"])["held_by"] if hold["what"] == "damaged_part"]
        assert [hold["name"] for hold in held] == [f"t1/{path.stem}"] and "needle salvage" in held[0]["until"]

    report = cli.json("salvage", *where)
    assert report["parts"] == preview["parts"]
    kept = checked_numbers(lake)
    assert (report["rows_kept"], report["rows_lost"]) == (len(kept), ROWS - 1 - len(kept))
    lost = {"data flipped": range(1, 600), "data cut": range(1, ROWS // 2), "data missing": [ROWS - 1]}
    assert report["rows_lost"] in lost.get(damage, [0])
    lake.gc(grace=0)
    assert lake.receipt(erasure["id"])["state"] == "destroyed"
    assert holders(tmp_path) == set()
    assert lake.verify(deep=True)["ok"]


@pytest.mark.parametrize("seed", range(8))
def test_salvage_keeps_each_key_that_could_be_read(folder_lake, seed):
    import needle

    path, chance = fill(folder_lake), random.Random(seed)
    for _ in range(3):
        flip(path, chance.randrange(path.stat().st_size))
    readable = set()
    for user in range(600):
        try:
            found = folder_lake.lookup(f"u{user}", table="events", namespace=f"org{user % 4}")
            readable.update(pa.table(found)["n"].to_pylist())
        except needle.CorruptError as error:
            assert f"needle salvage --part t1/{path.stem}" in str(error)
    report = folder_lake.salvage()
    kept = checked_numbers(folder_lake)
    assert readable <= set(kept) and len(set(kept)) == len(kept) == ROWS - report["rows_lost"]


def test_without_its_sidecar_a_file_keeps_its_sound_row_groups(cli, tmp_path, folder_lake):
    count = 140000
    rows = {"org": ["a"] * count, "user": [f"u{n:06}" for n in range(count)], "n": list(range(count))}
    folder_lake.commit("events", pa.table(rows))
    path = Path(parts(folder_lake)[0]["path"])
    folder_lake.erase("events", namespace="a", key="u139998")
    first = pq.read_metadata(path).row_group(0)
    flip(path, first.column(3).data_page_offset + 200)
    path.with_suffix(".needle").unlink()
    assert cli.json("salvage", "--lake", tmp_path / "lake")["rows_lost"] == first.num_rows
    assert numbers(folder_lake) == [*range(first.num_rows, count - 2), count - 1]


def test_an_erasure_hides_the_rows_of_sound_parts_if_one_cannot_be_searched(cli, site, managed):
    create_events(managed)
    managed.commit("events", events(*[("a", user, day, day) for user in ("ann", "bob") for day in (0, 1)]))
    damaged, _ = parts(managed)
    path = Path(damaged["path"])
    path.unlink()
    path.with_suffix(".needle").unlink()
    erase = ("erase", "--lake", site.location, "--table", "events", "--namespace", "a", "--key", "ann")
    assert f"'needle salvage --part t1/{path.stem}', and then erase again" in cli.fails(*erase)
    assert [part["masked_rows"] for part in parts(managed)] == [0, 1]
    assert managed.pending_erasures() == []
    assert "lost 2 rows" in cli("salvage", "--lake", site.location, "--part", damaged["id"]).stdout
    cli(*erase)
    assert numbers(managed) == [0]


def test_the_other_runs_of_a_partition_are_merged(folder_lake):
    for n in range(6):
        folder_lake.commit("events", events(("a", "ann", 0, n)))
    path = Path(parts(folder_lake)[2]["path"])
    whole = path.read_bytes()
    path.unlink()
    assert len(folder_lake.compact()["problems"]) == 1
    assert [part["rows"] for part in parts(folder_lake)] == [1, 5]
    path.write_bytes(whole)
    assert folder_lake.compact(final=True)["ok"]
    assert numbers(folder_lake) == list(range(6))


def test_an_object_that_cannot_be_deleted_does_not_stop_collection(cli, tmp_path, folder_lake):
    for n in range(4):
        folder_lake.commit("events", events(("a", "ann", 0, n)))
    stuck, *others = [Path(part["path"]) for part in parts(folder_lake)]
    folder_lake.compact()
    stuck.unlink()
    (stuck / "inside").mkdir(parents=True)
    assert stuck.name in cli.fails("gc", "--lake", tmp_path / "lake", "--grace", 0)
    assert not any(path.exists() for path in others)
    shutil.rmtree(stuck)
    assert folder_lake.gc(grace=0)["parts_deleted"] == 1


def test_only_a_named_and_damaged_part_is_dropped(cli, tmp_path, folder_lake):
    lake = ("--lake", tmp_path / "lake")
    path = fill(folder_lake)
    assert "--drop needs --part" in cli.fails("salvage", *lake, "--drop", status=2)
    assert "no live part" in cli.fails("salvage", *lake, "--part", "t1/nothing")
    assert "nothing was changed" in cli("salvage", *lake, "--part", path, "--drop").stdout
    flip(path)
    assert folder_lake.salvage(part=path.stem, drop=True)["rows_lost"] == ROWS
    assert parts(folder_lake) == []


def test_nothing_is_salvaged_from_a_store_that_is_away(cli, tmp_path, folder_lake):
    fill(folder_lake, 10)
    data = tmp_path / "lake/data"
    data.rename(tmp_path / "away")
    cli.fails("salvage", "--lake", tmp_path / "lake")
    (tmp_path / "away").rename(data)
    assert checked_numbers(folder_lake) == list(range(10))


@pytest.mark.parametrize("victim", ["events", "totals"])
def test_a_view_is_right_after_salvage(site, managed, victim):
    def totals():
        return {row["user"]: row["total"] for row in pa.table(managed.scan("totals")).to_pylist()}

    create_events(managed)
    total = {"name": "total", "function": "sum", "expression": "n"}
    managed.create_table("totals", source="events", group_by=["user"], aggregates=[total])
    fill(managed)
    managed.materialize()
    erasure = managed.erase("events", namespace="org0", key=MARKER)
    path = Path(parts(managed, victim)[0]["path"])
    flip(path) if victim == "events" else path.unlink()
    assert path.stem in managed.compact()["problems"][0]["message"]
    assert path.stem in str(managed.receipt(erasure["id"])["held_by"])

    report = managed.salvage()
    assert report["ok"] and (report["rows_lost"] > 0) == (victim == "events")
    expected = collections.Counter()
    for n in checked_numbers(managed):
        expected[f"u{n % 600}"] += n
    assert totals() == expected
    assert managed.backlog()["view_partitions_behind"] == 0
    managed.gc(grace=0)
    assert managed.receipt(erasure["id"])["state"] == "destroyed"


def test_a_part_of_the_first_release_is_salvaged_by_its_crcs(tmp_path):
    shutil.copytree(SOURCE_DIR / "tests/releases/0.1.0/sqlite", tmp_path / "lake")
    with Site(tmp_path).open(cache_mb=0) as lake:
        (name,) = [table["name"] for table in lake.tables() if "source" not in table]
        path = Path(max(parts(lake, name), key=lambda part: part["rows"])["path"])
        before = pa.table(lake.scan(name)).to_pylist()
        chunk = pq.read_metadata(path).row_group(0).column(2)
        flip(path, (chunk.dictionary_page_offset or chunk.data_page_offset) + chunk.total_compressed_size - 2)
        report = lake.salvage()
        after = pa.table(lake.scan(name)).to_pylist()
    assert 0 < report["rows_lost"] == len(before) - len(after)
    assert all(row in before for row in after)


@pytest.mark.services
@pytest.mark.parametrize("damage", ["data flipped", "data cut", "side flipped", "side missing"])
def test_verify_and_salvage_in_a_real_bucket(minio, tmp_path, monkeypatch, damage):
    import needle

    for name, value in {**minio.env(), "NEEDLE_CACHE_DIR": str(tmp_path / "cache")}.items():
        monkeypatch.setenv(name, value)
    bucket = minio.bucket()
    needle.init_lake(tmp_path / "lake", f"s3://{bucket}/data")
    with needle.open_lake(tmp_path / "lake", cache_mb=0) as lake:
        create_events(lake)
        stem = fill(lake).stem
        assert lake.verify(deep=True)["ok"]
        copies = {tmp_path / f"part{suffix}": f"data/t1/{stem}{suffix}" for suffix in (".parquet", ".needle")}
        for copy, key in copies.items():
            minio.client.download_file(bucket, key, str(copy))
        DAMAGE[damage](tmp_path / "part.parquet")
        for copy, key in copies.items():
            minio.client.delete_object(Bucket=bucket, Key=key)
            if copy.exists():
                minio.client.upload_file(str(copy), bucket, key)

        (problem,) = lake.verify(deep=True)["problems"]
        assert problem["path"].endswith(stem + (".parquet" if "data" in damage else ".needle"))
        report = lake.salvage()
        assert len(checked_numbers(lake)) == ROWS - report["rows_lost"] > ROWS // 2
        assert lake.verify(deep=True)["ok"]


def test_a_file_that_was_put_back_under_a_new_tag_loses_nothing(gcs, tmp_path, monkeypatch):
    import needle

    for name, value in gcs.env(REGION="auto").items():
        monkeypatch.setenv(name, value)
    needle.init_lake(tmp_path / "lake", f"{gcs.uri}/data")
    with needle.open_lake(tmp_path / "lake", cache_mb=0) as lake:
        create_events(lake)
        key = f"data/t1/{fill(lake, 100).name}"
        good = gcs.objects[key].data
        gcs.add(key, good[:4] + bytes(len(good) - 4))
        with pytest.raises(OSError, match=key):
            checked_numbers(lake)

        gcs.add(key, good)
        assert checked_numbers(lake) == list(range(100))
        assert lake.verify(deep=True)["ok"]
        assert lake.salvage()["parts"] == []
        fill(lake, 100)
        assert lake.compact(final=True)["ok"]
        assert checked_numbers(lake) == sorted(2 * list(range(100)))


@pytest.mark.parametrize(
    "row_ranges", [[(5, 1), (0, 1)], [(0, 3), (2, 1)], [(0, 0)], [(9, 2)], [(2**64 - 1, 2)]]
)
def test_a_damaged_mask_is_refused(tmp_path, folder_lake, row_ranges):
    import needle

    fill(folder_lake, 10)
    mask = b"".join(struct.pack("<QQ", *row_range) for row_range in row_ranges)
    site = Site(tmp_path)
    site.sql(f"UPDATE needle_parts SET mask = x'{mask.hex()}'")
    with site.open() as lake, pytest.raises(needle.NeedleError, match="row of part 1 is damaged"):
        numbers(lake)
