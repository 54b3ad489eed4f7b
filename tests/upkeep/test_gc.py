"""Retention and garbage collection."""

import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from support.upkeep import create_events, events, numbers, parts


def replaced_parts(lake):
    """Two commits and their merge. Returns the paths that it replaced."""
    create_events(lake)
    for n in range(2):
        lake.commit("events", events(("a", "ann", 0, n)))
    old = [Path(part["path"]) for part in parts(lake)]
    lake.compact(final=True)
    return old


def test_whole_parts_expire_by_metadata_alone(cli, site, managed):
    create_events(managed, retention="30d")
    managed.commit("events", events(("a", "ann", 40, 1), ("b", "bob", 40, 2), ("a", "ann", 28, 3)))
    expired = Path(parts(managed)[0]["path"])
    expired.write_bytes(b"")
    expired.with_suffix(".needle").write_bytes(b"")
    report = cli.json("retention", "--lake", site.location)
    assert report == {"parts_expired": 1, "parts_masked": 0, "rows_expired": 2}
    assert numbers(managed) == [3]


def test_a_namespace_may_only_shorten_retention(cli, site, managed):
    create_events(managed, retention="30d")
    rows = [(org, "ann", days) for org in "abc" for days in (20, 2)]
    managed.commit("events", events(*[(*row, n) for n, row in enumerate(rows)]))
    setting = ["retention", "--lake", site.location, "--table", "events", "--namespace"]
    assert "shorten" in cli.fails(*setting, "a", "--keep", "31d")
    assert "duration" in cli.fails(*setting, "a", "--keep", "soon")
    managed.set_retention("events", "b", "10d")
    managed.set_retention("events", "c", "10d")
    managed.set_retention("events", "c", None)
    assert cli.json(*setting, "a", "--keep", "10d")["rows_expired"] == 2
    assert numbers(managed) == [1, 3, 4, 5]
    assert managed.expire()["rows_expired"] == 0
    managed.set_retention("events", "c", "10d")
    assert managed.gc()["parts_expired"] == 1


def test_retention_needs_a_partition(managed):
    import needle

    with pytest.raises(needle.BadRequestError, match="partition"):
        create_events(managed, retention="1d", partition="none")


def test_a_reader_whose_parts_were_collected_is_not_told_of_damage(site, managed):
    import needle

    create_events(managed)
    for n in range(2):
        managed.commit("events", events(("a", "ann", 0, n)))
    with needle.open_lake(site.location, max_staleness=3600) as behind:
        assert behind.lookup("ann", table="events", namespace="nobody").num_rows == 0
        managed.compact(final=True)
        assert managed.gc(grace=0)["parts_deleted"] == 2
        with pytest.raises(needle.StaleFileError, match="gone; try again"):
            behind.lookup("ann", table="events", namespace="a")


def test_replaced_parts_go_after_the_grace_period(cli, site, managed):
    old = replaced_parts(managed)
    assert cli.json("gc", "--lake", site.location)["parts_waiting"] == 2
    assert managed.backlog()["garbage_parts"] == 2
    dry = cli.json("gc", "--lake", site.location, "--grace", 0, "--dry-run")
    assert {Path(name).stem for name in dry["objects"]} == {path.stem for path in old}
    assert len(site.objects()) == 6

    feed = managed.feed()
    assert cli.json("gc", "--lake", site.location, "--grace", 0)["parts_deleted"] == 2
    assert len(site.objects()) == 2
    assert managed.feed() == feed
    assert numbers(managed) == [0, 1]


def test_a_cursor_holds_garbage_until_it_stalls_too_long(site, managed):
    replaced_parts(managed)
    head = managed.stats()["head"]
    managed.set_cursor("behind", head - 1)
    managed.set_cursor("idle", head)
    assert managed.gc(grace=0)["parts_waiting"] == 2
    site.sql("UPDATE needle_cursors SET at_ms = 1000")
    assert managed.gc(grace=0)["parts_waiting"] == 2  # the commit that it has yet to read is new
    site.sql("UPDATE needle_commits SET at_ms = 1000")
    managed.set_cursor("behind", head - 1)  # which is no move
    managed.set_cursor("behind", head - 1, expected=head - 1)
    report = managed.gc(grace=0)
    assert (report["cursors_expired"], report["parts_deleted"]) == (1, 2)
    assert [cursor["name"] for cursor in managed.cursors()] == ["idle"]


@pytest.mark.parametrize(("grace", "cursor", "going"), [(0, False, 4), (0, True, 0), (900, False, 0)])
def test_a_dry_run_foresees_what_retention_frees(site, managed, grace, cursor, going):
    create_events(managed, retention="30d")
    managed.commit("events", events(("a", "ann", 40, 1), ("b", "bob", 20, 2), ("a", "ann", 0, 3)))
    managed.set_retention("events", "b", "10d")
    if cursor:
        managed.set_cursor("export", managed.stats()["head"])
    before = set(site.objects())
    dry = managed.gc(grace=grace, dry_run=True)
    assert set(site.objects()) == before
    real = managed.gc(grace=grace)
    assert len(dry["objects"]) == going
    assert set(map(Path, dry.pop("objects"))) == before - set(site.objects())
    assert dry == {**real, "dry_run": True}


def abandon(site, writer):
    """Leaves a part's objects and its intent, as a writer does that stops before its commit."""
    live = next(path for path in site.objects() if path.suffix == ".parquet")
    orphan = live.with_stem("0" * 31 + str(len(site.objects())))
    shutil.copy(live, orphan)
    now = site.sql("SELECT head_ms FROM needle_lake")[0][0]
    name = f"{orphan.parent.name}/{orphan.stem}"
    site.sql(f"INSERT INTO needle_intents VALUES ('{name}', {now}, 0, 1, 1, '{writer}')")
    return orphan


def test_a_writer_elsewhere_is_given_up_only_after_a_long_silence(site, managed):
    create_events(managed)
    managed.commit("events", events(("a", "ann", 0, 1), ("b", "bob", 0, 2)))
    orphan = abandon(site, "1:1:1:1")
    id = managed.erase("events", namespace="a")["id"]
    managed.compact()
    assert managed.gc(grace=0, reconcile=True)["uploads_swept"] == 0
    assert orphan.exists()
    assert [hold["what"] for hold in managed.receipt(id)["held_by"]] == ["uploads"]

    site.sql("UPDATE needle_intents SET at_ms = at_ms - 3600001")
    report = managed.gc(grace=0)
    assert (report["uploads_swept"], report["erasures_destroyed"]) == (1, 1)
    assert not orphan.exists()

    orphan.write_bytes(b"finished late")
    site.sql("UPDATE needle_intents SET at_ms = 1")
    managed.gc(grace=0)
    assert not orphan.exists()
    assert site.sql("SELECT * FROM needle_intents") == []


def test_an_upload_is_swept_once_its_process_is_killed(cli, tmp_path):
    import needle

    needle.init_lake(tmp_path)
    with needle.open_lake(tmp_path) as lake:
        create_events(lake)
        for n in range(2):
            lake.commit("events", events(("a", "ann", 0, n)))
        # The commit fails for as long as the trigger stands, so the worker's upload stays an intent.
        with sqlite3.connect(tmp_path / "catalog.sqlite") as db:
            db.execute(
                "CREATE TRIGGER stop BEFORE INSERT ON needle_parts BEGIN SELECT RAISE(FAIL, 'no'); END"
            )
        script = "import needle, sys\ntry: needle.open_lake(sys.argv[1]).compact(final=True)\n"
        script += "except needle.NeedleError: print(flush=True); input()"
        command = [sys.executable, "-c", script, tmp_path]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
            assert worker.stdout.readline() == b"\n"
            assert lake.gc(grace=0)["uploads_swept"] == 0
            worker.kill()
        assert lake.gc()["uploads_swept"] == 0
        assert cli.json("gc", "--lake", tmp_path, "--grace", 0)["uploads_swept"] == 1
        assert len(list((tmp_path / "data").glob("*/*"))) == 4
        assert numbers(lake) == [0, 1]


def test_reconcile_deletes_only_stray_parts(cli, site, managed):
    replaced_parts(managed)
    live = Path(parts(managed)[0]["path"])
    stray = live.with_suffix(".copy.parquet")
    kept = [live.with_name("notes.txt"), live.parent / "mine/a.parquet", site.data / "t1.parquet"]
    kept.append(site.data.with_name("data2") / stray.relative_to(site.data))
    for path in (stray, *kept):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"x")
    assert managed.gc(reconcile=True)["strays_deleted"] == 0  # it is within the grace period
    assert managed.gc(grace=0)["strays_deleted"] == 0
    assert managed.gc(grace=0, reconcile=True, dry_run=True)["objects"] == [str(stray)]
    assert cli.json("gc", "--lake", site.location, "--grace", 0, "--reconcile")["strays_deleted"] == 1
    assert not stray.exists()
    assert all(path.exists() for path in kept)
    assert numbers(managed) == [0, 1]

    (site.data / "_needle_lake.json").write_text('{"lake":"another"}')
    assert "another lake" in cli.fails("gc", "--lake", site.location, "--reconcile")


def test_the_drafts_of_unfinished_uploads_and_strays_are_deleted(site, managed):
    create_events(managed)
    managed.commit("events", events(("a", "ann", 0, 1)))
    live = site.objects()
    upload = abandon(site, "1:1:1:1")
    site.sql("UPDATE needle_intents SET at_ms = at_ms - 3600001")
    upload_draft = upload.rename(upload.with_name(f".needle-{upload.name}.tmp"))
    stray_draft = upload.with_name(f".needle-{'f' * 32}.parquet.tmp")
    shutil.copy(upload_draft, stray_draft)

    assert managed.gc(grace=0)["uploads_swept"] == 1
    assert (upload_draft.exists(), stray_draft.exists()) == (False, True)
    assert managed.gc(grace=0, reconcile=True)["strays_deleted"] == 1
    assert site.objects() == live
