"""Erasure: hidden at once, destroyed after compaction and collection, and provably so."""

import pyarrow as pa
import pytest

from support.daemon import eventually, serve  # noqa: F401
from support.upkeep import (
    MARKER,
    catalog_holds_marker,
    create_events,
    events,
    holders,
    numbers,
    parts,
    stored_numbers,
)


def destroy(cli, site):
    cli("compact", "--lake", site.location)
    cli("gc", "--lake", site.location, "--grace", 0)


@pytest.mark.parametrize("what", ["namespace", "key"])
def test_no_byte_of_an_erased_marker_remains(cli, site, managed, what):
    create_events(managed, l0_fanout=100)
    target = (MARKER, "ann") if what == "namespace" else ("org3", MARKER)
    others = [(f"org{n % 4}", f"u{n}", n % 2, n) for n in range(400)]
    for start in range(0, 400, 10):  # enough rows in the catalog to split its pages
        managed.commit("events", events(*others[start : start + 10], (*target, 0, 1000 + start)))
        if start == 200:
            managed.compact(final=True)  # so that garbage holds it too
    managed.commit("events", events((*target, 5, 2000)))
    managed.give_table(target[0], "mine", "events")
    managed.set_retention("events", target[0], "900d")
    assert {".parquet", ".needle"} <= holders(site.data.parent)
    assert site.postgres or holders(site.data.parent) & {"catalog.sqlite", "catalog.sqlite-wal"}
    assert catalog_holds_marker(site)

    key = ["--key", MARKER] if what == "key" else []
    receipt = cli.json("erase", "--lake", site.location, "--table", "events", "--namespace", target[0], *key)
    assert (receipt["state"], receipt["rows"], receipt["rewritten_at"]) == ("hidden", 41, None)
    assert MARKER not in str(receipt)
    assert managed.lookup(target[1], table="events", namespace=target[0]).num_rows == 0
    assert numbers(managed) == list(range(400))

    destroy(cli, site)
    assert holders(site.data.parent) == set()
    assert not catalog_holds_marker(site)
    assert numbers(managed) == stored_numbers(managed) == list(range(400))
    receipt = cli.json("erase", "--lake", site.location, "--status", receipt["id"])
    assert (receipt["state"], receipt["held_by"]) == ("destroyed", [])
    assert receipt["hidden_at"] <= receipt["rewritten_at"] <= receipt["destroyed_at"]


def open_in_bucket(s3, folder, monkeypatch, cached):
    import needle

    for name, value in s3.env().items():
        monkeypatch.setenv(name, value)
    if cached:
        monkeypatch.setenv("NEEDLE_CACHE_DIR", str(folder / "cache"))
    needle.init_lake(folder / "lake", f"{s3.uri}/data")
    lake = needle.open_lake(folder / "lake")
    create_events(lake)
    return lake


def test_the_disk_cache_and_the_bucket_lose_it_too(cli, s3, tmp_path, monkeypatch):
    with open_in_bucket(s3, tmp_path, monkeypatch, cached=True) as lake:
        lake.commit("events", events(("a", MARKER, 0, 1), ("a", "ann", 0, 2)))
        assert lake.lookup(MARKER, table="events", namespace="a").num_rows == 1
        assert holders(tmp_path / "cache")
        lake.erase("events", namespace="a", key=MARKER)
        lake.compact()
        s3.log.clear()
        assert lake.gc(grace=0)["erasures_destroyed"] == 1
        assert {request.method for request in s3.log if "_needle_lake" not in request.path} == {"DELETE"}
        assert holders(tmp_path) == set()
        assert len(s3.objects) == 3
        assert numbers(lake) == [2]


def test_an_idle_daemon_drops_it_from_its_own_cache(serve, s3, tmp_path, monkeypatch):  # noqa: F811
    with open_in_bucket(s3, tmp_path, monkeypatch, cached=False) as lake:
        lake.commit("events", events(("a", MARKER, 0, 1), ("a", "ann", 0, 2)))
        with monkeypatch.context() as patch:
            patch.setenv("NEEDLE_CACHE_DIR", str(tmp_path / "cache"))
            daemon = serve("--lake", tmp_path / "lake", "--upkeep-secs", 0.05)
        assert daemon.get("/v1/query", table="events", namespace="a", key=MARKER).json()["rows"]
        assert holders(tmp_path / "cache")
        lake.erase("events", namespace="a", key=MARKER)
        lake.compact()
        eventually(lambda: not any((tmp_path / "cache").rglob("*-*-*")))
        assert holders(tmp_path / "cache") == set()


def test_a_writer_drops_from_its_cache_a_part_that_it_never_saw_live(cli, s3, tmp_path, monkeypatch):
    with open_in_bucket(s3, tmp_path, monkeypatch, cached=True) as writer:
        writer.commit("events", events(("a", MARKER, 0, 1)))
        assert holders(tmp_path / "cache")
        monkeypatch.delenv("NEEDLE_CACHE_DIR")
        cli("erase", "--lake", tmp_path / "lake", "--table", "events", "--namespace", "a")
        assert numbers(writer) == []
        assert holders(tmp_path / "cache") == set()


def test_only_the_parts_that_hold_the_key_are_touched(managed):
    create_events(managed, placement="separated")
    rows = [(org, user, day) for org in "abc" for user in ("ann", "bob") for day in range(2)]
    managed.commit("events", events(*[(*row, n) for n, row in enumerate(rows)], ("b", "cy", 1, 99)))
    managed.compact(final=True)
    before = {part["id"] for part in parts(managed)}

    assert managed.erase("events", namespace="a")["state"] == "rewritten"  # dropped, with nothing to rewrite
    assert len(before - {part["id"] for part in parts(managed)}) == 2
    managed.erase("events", namespace="b", key="cy")
    report = managed.compact(final=True)
    assert (report["parts_read"], report["masked_parts_rewritten"], report["rows_written"]) == (1, 1, 2)
    assert len(before & {part["id"] for part in parts(managed)}) == 3
    assert managed.compact(final=True)["commits"] == 0


def test_the_receipt_says_what_holds_it_back(cli, site, managed):
    create_events(managed)
    managed.commit("events", events(("a", "ann", 0, 1), ("b", "bob", 0, 2)))
    managed.set_cursor("export", managed.stats()["head"])
    id = managed.erase("events", namespace="a")["id"]

    def held_by():
        return [(hold["what"], hold["name"]) for hold in managed.receipt(id)["held_by"]]

    assert held_by() == [("masked_parts", None)]
    assert managed.backlog()["pending_erasures"] == 1
    destroy(cli, site)
    assert managed.receipt(id)["state"] == "rewritten"
    assert held_by() == [("replaced_parts", None), ("cursor", "export")]
    assert "export" in cli("erase", "--lake", site.location, "--pending").stdout
    managed.set_cursor("export", managed.stats()["head"])
    managed.gc()
    assert held_by() == [("replaced_parts", None)]
    managed.gc(grace=0)
    assert (managed.receipt(id)["state"], managed.pending_erasures()) == ("destroyed", [])
    assert cli("erase", "--lake", site.location, "--pending").stdout == "No erasure is pending.\n"


def test_an_upload_that_begins_while_gc_settles_holds_the_receipt(site, managed):
    if site.postgres:
        pytest.skip("the trigger is SQLite's")
    create_events(managed)
    first, second = (managed.erase("events", namespace=name)["id"] for name in "ab")
    site.sql(  # a rewrite that was planned between the two erasures begins its first part
        "CREATE TRIGGER late AFTER UPDATE ON needle_erasures WHEN new.destroyed_ms > 0 BEGIN INSERT OR IGNORE"
        f" INTO needle_intents VALUES ('t1/late', new.destroyed_ms, 0, new.table_id, {first}, 'w'); END"
    )
    assert managed.gc(grace=0)["erasures_destroyed"] == 1
    assert [hold["what"] for hold in managed.receipt(second)["held_by"]] == ["uploads"]


def test_a_key_that_is_none_does_not_erase_its_namespace(managed):
    create_events(managed)
    managed.commit("events", events(("a", "ann", 0, 1), ("a", "bob", 0, 2)))
    with pytest.raises(ValueError, match="key is None"):
        managed.erase("events", namespace="a", key=None)
    assert numbers(managed) == [1, 2]


def test_later_rows_are_new_data(managed):
    managed.create_table("t", "k:int64,n:int64", packing_key="k")
    managed.commit("t", pa.table({"k": [7, 8], "n": [1, 2]}))
    assert managed.erase("t", key="007")["rows"] == 1
    managed.commit("t", pa.table({"k": [7], "n": [3]}))
    managed.compact(final=True)
    assert numbers(managed, "t") == [2, 3]


def test_a_rewrite_planned_before_an_erasure_cannot_bring_it_back(managed):
    import needle

    create_events(managed)
    rows = events(("a", "ann", 0, 1), ("b", "bob", 0, 2))
    managed.commit("events", rows)
    state = managed.parts("events")
    managed.erase("events", namespace="a")
    with pytest.raises(needle.ConflictError):
        managed.commit("events", rows, remove=[state["parts"][0]["id"]], base=state["seq"])
    assert numbers(managed) == [2]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--table", "t"], 2, "--namespace"),
        (["--table", "none", "--key", "1"], 1, "none"),
        (["--table", "t", "--key", "seven"], 1, "seven"),
        (["--table", "t", "--key", "1", "--namespace", "2"], 1, "differ"),
        (["--table", "events", "--key", "ann"], 1, "namespace"),
        (["--status", "999"], 1, "999"),
    ],
)
def test_bad_requests_erase_nothing(cli, site, managed, arguments, status, words):
    create_events(managed)
    managed.create_table("t", "k:int64", packing_key="k")
    head = managed.stats()["head"]
    assert words in cli.fails("erase", "--lake", site.location, *arguments, status=status)
    assert managed.stats()["head"] == head
