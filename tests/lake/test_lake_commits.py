"""Commits, alike on both catalogs."""

import contextlib
from concurrent.futures import ThreadPoolExecutor, wait

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle


def rows(*users, n=0):
    return pa.table({"user": list(users), "n": [n] * len(users)})


@pytest.fixture
def lake(managed):
    managed.create_table("t", "user:utf8,n:int32", packing_key="user")
    return managed


def test_committed_rows_are_found_at_once_by_every_handle(lake, site):
    with site.open() as other:
        assert other.lookup("a", table="t").num_rows == 0
        report = lake.commit("t", rows("b", "a", n=7))
        assert (report["seq"], report["rows"], report["parts_added"]) == (2, 2, 1)
        assert other.lookup("a", table="t").to_pylist() == [{"user": "a", "n": 7}]
        assert other.scan("t", ["user"]).to_pylist() == [{"user": "a"}, {"user": "b"}]


def test_a_repeated_id_changes_nothing_and_leaves_no_orphan(lake, site):
    racing = lake.begin("t", id="once").add(rows("a"))
    first = lake.commit("t", rows("a"), id="once")
    objects = site.objects()
    for again in (racing.publish(), lake.commit("t", rows("a"), id="once")):
        assert (again["seq"], again["repeated"], again["rows"]) == (first["seq"], True, 0)
    assert lake.scan("t").to_pylist() == rows("a").to_pylist()
    assert site.objects() == objects and len(objects) == 2
    assert site.sql("SELECT name FROM needle_intents") == []


def test_replacing_a_part_cannot_bring_erased_rows_back(lake):
    lake.commit("t", rows("a", "b"))
    read, parts = pa.table(lake.scan("t")), [part["id"] for part in lake.parts("t")["parts"]]
    lake.erase("t", key="a")
    with pytest.raises(needle.ConflictError, match="could bring them back"):
        lake.begin("t").add(read).remove(parts).publish()
    lake.begin("t", base=lake.parts("t")["seq"]).add(rows("b")).remove(parts).publish()
    assert lake.scan("t").to_pylist() == rows("b").to_pylist()


def test_an_id_belongs_to_its_table(lake):
    lake.create_table("u", "user:utf8,n:int32", packing_key="user")
    assert [lake.commit(table, rows("a"), id="batch-1")["repeated"] for table in "tut"] == [
        False,
        False,
        True,
    ]


def test_the_second_to_replace_a_part_conflicts(lake, site):
    lake.commit("t", rows("a"))
    winner, loser = (lake.begin("t").add(rows("a", n=n)).remove([1, 1]) for n in (1, 2))
    assert winner.publish()["parts_removed"] == 1
    objects = site.objects()
    with pytest.raises(needle.ConflictError, match="part 1 "):
        loser.publish()
    assert lake.scan("t").to_pylist() == rows("a", n=1).to_pylist()
    assert site.objects() == objects


def test_an_exclusive_commit_conflicts_with_any_change_since_its_base(lake):
    base = lake.parts("t")["seq"]
    lake.commit("t", rows("a"), base=base, exclusive=True)
    with pytest.raises(needle.ConflictError):
        lake.commit("t", rows("b"), base=base, exclusive=True)
    lake.commit("t", rows("c"), base=base)
    assert [row["user"] for row in lake.scan("t").to_pylist()] == ["a", "c"]
    assert (lake.stats()["commits"], lake.stats()["conflicts"]) == (2, 1)


def test_a_commit_that_fails_changes_nothing(lake, site):
    lake.create_table("u", "user:utf8", packing_key="user")
    lake.commit("t", rows("a"))
    lake.commit("u", rows("a").select(["user"]))
    before = lake.feed(), site.objects()
    with pytest.raises(needle.BadRequestError, match="part 2 belongs to another table"):
        lake.commit("t", rows("b"), remove=[1, 2])
    with pytest.raises(needle.BadRequestError, match="past the last commit"):
        lake.commit("t", rows("b"), base=99)
    with pytest.raises(needle.BadRequestError, match="1 to 512 bytes"):
        lake.commit("t", rows("b"), id="x" * 513)
    with pytest.raises(KeyError), lake.begin("t") as commit:
        commit.add(rows("b")).remove([1])
        raise KeyError
    with pytest.raises(needle.BadRequestError, match="not published"), lake.begin("t") as commit:
        commit.remove([1])
        with contextlib.suppress(needle.NeedleError):
            commit.add(rows(None))
    assert (lake.feed(), site.objects()) == before


def test_a_commit_loses_to_the_drop_of_its_table(lake):
    commit = lake.begin("t").add(rows("a"))
    lake.drop_table("t")
    lake.create_table("t", "user:utf8,n:int32", packing_key="user")
    with pytest.raises(needle.ConflictError, match="dropped"):
        commit.publish()
    assert lake.parts("t")["parts"] == []


def test_racing_writers_lose_no_update_and_leave_no_gap(lake, site):
    """Each adds 1 to a counter by replacing its part, while a follower replays the feed."""
    lake.commit("t", rows("counter"))
    writers, turns = 4, 5

    def count(_):
        with site.open() as own:
            done = 0
            while done < turns:
                state = own.parts("t")
                (part,) = state["parts"]
                n = pq.read_table(part["path"])["n"][0].as_py()
                with contextlib.suppress(needle.ConflictError):
                    own.commit("t", rows("counter", n=n + 1), [part["id"]], base=state["seq"])
                    done += 1

    seen, live = [], set()
    with ThreadPoolExecutor(writers) as pool:
        running = [pool.submit(count, i) for i in range(writers)]
        while True:
            finished = not wait(running, timeout=0.02).not_done
            assert lake.lookup("counter", table="t").num_rows == 1
            for commit in lake.feed(after=len(seen))["commits"]:
                seen.append(commit["seq"])
                live = live - {p["id"] for p in commit["removed"]} | {p["id"] for p in commit["added"]}
            if finished:
                break
    assert [future.result() for future in running] == [None] * writers
    assert seen == list(range(1, 3 + writers * turns))
    assert live == {part["id"] for part in lake.parts("t")["parts"]}
    assert lake.lookup("counter", table="t").to_pylist()[0]["n"] == writers * turns
    assert len(site.objects()) == 2 * (1 + writers * turns)


def test_the_feed_of_a_table_pages_and_outlives_its_files(lake, site):
    lake.create_table("u", "user:utf8,n:int32", packing_key="user")
    for table in "tut":
        lake.commit(table, rows("a", "b"))
    lake.commit("t", remove=[1], id='it\'s "quoted"; --')
    lake.drop_table("u")
    for path in site.objects():
        path.unlink()
    first = lake.feed("t", limit=2)
    rest = lake.feed("t", after=first["next"])
    assert [(c["seq"], c["rows_added"], c["rows_removed"]) for c in first["commits"] + rest["commits"]] == [
        (1, 0, 0),
        (3, 2, 0),
        (5, 2, 0),
        (6, 0, 2),
    ]
    assert (rest["next"], rest["commits"][-1]["id"]) == (7, 'it\'s "quoted"; --')
    assert [(c["kind"], len(c["removed"])) for c in lake.feed(after=6)["commits"]] == [("drop_table", 1)]
    with pytest.raises(needle.BadRequestError, match="the last is 7"):
        lake.feed(after=8)


def test_cursors_are_durable_and_move_by_compare_and_set(lake, site):
    lake.commit("t", rows("a"))
    lake.set_cursor("é'", 0)
    with site.open() as other:
        other.set_cursor("é'", 1, expected=0)
    with pytest.raises(needle.ConflictError):
        lake.set_cursor("é'", 2, expected=0)
    with pytest.raises(needle.BadRequestError):
        lake.set_cursor("é'", 3)
    stats = lake.stats()
    assert (lake.cursor("é'"), stats["head"], stats["cursors"][0]["lag"]) == (1, 2, 1)
    assert [(level["level"], level["parts"]) for level in stats["tables"][0]["levels"]] == [(0, 1)]
    lake.drop_cursor("é'")
    assert lake.cursors() == []


def test_a_handle_that_may_be_stale_sees_its_own_commits(lake, site):
    with site.open(max_staleness=3600) as stale:
        assert stale.lookup("a", table="t").num_rows == 0
        lake.commit("t", rows("a"))
        assert stale.lookup("a", table="t").num_rows == 0
        stale.commit("t", rows("a"))
        assert stale.lookup("a", table="t").num_rows == 2
