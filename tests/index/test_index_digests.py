"""Unique keys are stored as digests, and every answer stays exact, also where digests collide."""

import decimal
import os
import random
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle
from needle import shares

# The two keys of each pair have the same 48 high bits of XXH3. A search over 400 million keys found them.
PAIRS = [
    tuple(f"request-collides-{suffix}" for suffix in pair.split())
    for pair in ["147cff78 1777b5a6", "06be6f50 10a06584", "0dc02429 109cbe9c", "021f0fed 106f7ae8"]
]
(A, TWIN_OF_A), (B, TWIN_OF_B), (C, ABSENT), (BUSY, TWIN_OF_BUSY) = PAIRS


class Requests:
    """A lake of request ids, and the rows that its index must find."""

    def __init__(self, folder, seed=1):
        self.lake, self.root = folder / "lake", folder / "idx"
        self.lake.mkdir()
        self.random = random.Random(seed)
        self.rows = []

    def add(self, *planted, count=1500):
        ids = [str(uuid.UUID(int=self.random.getrandbits(128))) for _ in range(count)] + list(planted)
        self.random.shuffle(ids)
        rows = [{"id": key, "n": len(self.rows) + i, "kind": "k"} for i, key in enumerate(ids)]
        path = self.lake / f"{len(self.rows):08}.parquet"
        pq.write_table(pa.Table.from_pylist(rows), path, compression="zstd", row_group_size=700)
        self.rows += rows
        return path

    def build(self, **settings):
        return needle.build_index(self.lake, self.root, key_column="id", **settings)

    def forget(self, key):
        self.rows = [row for row in self.rows if row["id"] != key]
        return needle.forget(self.root, [key], check=True)

    def check(self):
        keys = [key for pair in PAIRS for key in pair] + [self.random.choice(self.rows)["id"], "", "none"]
        wanted = {key: [row for row in self.rows if row["id"] == key] for key in keys}
        with needle.open(self.root) as index:
            for key, rows in wanted.items():
                assert index.lookup(key).to_pylist() == rows
                assert index.lookup(key, ["n"]).to_pylist() == [{"n": row["n"]} for row in rows]
                assert sum(file["value_count"] for file in index.covering(key)) == len(rows)
                for offset in (0, 1):
                    page = index.lookup(key, offset=offset, limit=1, report=True)
                    assert page.to_pylist() == rows[offset : offset + 1]
                    assert page.report["truncated"] == (len(rows) > offset + 1)
                    assert sum(file["value_count"] for file in page.report["covering_values"]) == len(rows)
                assert (
                    index.lookup(
                        key, scope=needle.Scope(key=key or "-") if key else needle.Scope(all=True)
                    ).to_pylist()
                    == rows
                )
            assert index.lookup_many(keys * 2).to_pylist() == [row for key in keys * 2 for row in wanted[key]]
            stats, distinct = index.stats(), {row["id"] for row in self.rows}
            assert (stats["num_keys"], stats["counts_exact"], stats["key_digests"]) == (
                len(distinct),
                True,
                True,
            )
            assert sorted(index.sample(10**6)) == sorted(distinct)
            assert len(set(index.sample(50, seed=3)) & distinct) == 50
            assert index.verify(deep=True)["ok"]


@pytest.fixture
def requests(tmp_path):
    return Requests(tmp_path)


def test_a_key_takes_at_most_twelve_bytes(requests):
    requests.add(count=50_000)
    report = requests.build()
    assert report["key_digests"] and report["num_keys"] == 50_000
    assert report["index_bytes"] <= 12 * 50_000
    whole = requests.build(whole_keys=True)
    assert not whole["key_digests"] and whole["index_bytes"] > 36 * 50_000
    requests.add()
    assert not requests.build()["key_digests"]


def test_the_planted_keys_collide(requests):
    """Only a key whose digest matches makes a lookup open the file."""
    path = requests.add(C)
    requests.build()
    path.unlink()
    with needle.open(requests.root) as index:
        assert index.lookup(A).to_pylist() == []
        with pytest.raises(needle.StaleFileError):
            index.lookup(ABSENT)


@pytest.mark.parametrize("seed", range(3))
def test_answers_stay_exact_through_builds_and_compactions(tmp_path, seed):
    requests = Requests(tmp_path, seed)
    requests.add(A, TWIN_OF_A, B, C, TWIN_OF_BUSY, *[BUSY] * 9)
    requests.build()
    requests.check()
    for count in (1500, 5):
        planted = requests.random.sample([A, A, TWIN_OF_A, B, TWIN_OF_B, BUSY, TWIN_OF_BUSY], 5)
        requests.add(*planted, count=count)
        requests.build()
        requests.check()
        needle.compact(requests.root)
        requests.check()


def test_forgetting_spares_the_rows_of_a_colliding_key(requests):
    holder = requests.add(A, TWIN_OF_A, C)
    requests.add(TWIN_OF_A)
    requests.build(dimensions=["kind"])
    report = requests.forget(ABSENT)
    assert (report["rows_hidden"], report["files_holding_key"]) == (0, [])
    report = requests.forget(A)
    assert (report["rows_hidden"], report["files_holding_key"]) == (1, [str(holder)])
    requests.check()
    needle.compact(requests.root)
    requests.check()
    assert requests.forget(A)["files_holding_key"] == [str(holder)]
    assert requests.forget(ABSENT)["files_holding_key"] == []
    with needle.open(requests.root) as index:
        assert index.lookup("k", dimension="kind").to_pylist() == requests.rows


@pytest.mark.parametrize("change", ["away", "touched", "moved"])
def test_forgetting_in_a_file_that_cannot_be_checked_hides_no_other_key(requests, tmp_path, change):
    path = requests.add(A, TWIN_OF_A, C)
    requests.build(dimensions=["kind"])
    if change == "touched":
        os.utime(path, (1, 1))
    else:
        path.rename(tmp_path / "aside")
    for key in (A, ABSENT):
        requests.forget(key)
    needle.compact(requests.root)
    if change == "moved":
        path = requests.lake / "folder" / path.name
        path.parent.mkdir()
    if change != "touched":
        (tmp_path / "aside").rename(path)

    with needle.open(requests.root) as index:
        assert index.lookup(A, verify=False).to_pylist() == []
        with pytest.raises(needle.StaleFileError):
            index.lookup("k", dimension="kind", verify=False)
        for key in [] if change == "moved" else [TWIN_OF_A, C]:
            assert [row["id"] for row in index.lookup(key, verify=False).to_pylist()] == [key]
    assert requests.build()["files_scanned"] == 1
    requests.check()
    with needle.open(requests.root) as index:
        assert index.lookup("k", dimension="kind").to_pylist() == requests.rows


def test_the_key_is_read_in_the_same_wave_and_with_the_callers_io(requests, tmp_path):
    path = requests.add(A, TWIN_OF_A)
    requests.build()
    data = path.read_bytes()
    path.unlink()
    with needle.open(requests.root, cache_mb=0) as index:
        for columns in (["n"], ["id", "n"]):
            with index.query([A], columns, goal="fewest_rounds") as query:
                explained = query.explain()
                ranges = query.plan()
                assert sum(r.size for r in ranges) == explained["estimated_bytes"] > 700 * 16
                query.supply([data[r.offset : r.offset + r.size] for r in ranges])
                wanted = [{name: row[name] for name in columns} for row in requests.rows if row["id"] == A]
                assert query.decode().to_pylist() == wanted
                assert query.decode() is needle.Step.END
                assert [file["value_count"] for file in query.report()["covering_values"]] == [1]


@pytest.mark.parametrize("key_column", ["id", "lower(id)", "ids", "json.id"])
def test_options_count_only_the_keys_own_rows(tmp_path, key_column):
    rng = random.Random(5)
    (tmp_path / "lake").mkdir()
    rows = []
    for number, planted in enumerate([[A, TWIN_OF_A, TWIN_OF_A], [TWIN_OF_A], [A, A, TWIN_OF_A], [A]]):
        ids = [rng.randbytes(16).hex() for _ in range(600)] + planted
        rng.shuffle(ids)
        own = [
            {"id": key, "ids": [key], "json": f'{{"id": "{key}"}}', "file": number, "n": len(rows) + i}
            | {"ts": rng.randrange(10**6) * 10**6, "digits": "1" if key == A else "x"}
            for i, key in enumerate(ids)
        ]
        pq.write_table(pa.Table.from_pylist(own), tmp_path / f"lake/{number}.parquet")
        rows += own
    report = needle.build_index(
        tmp_path / "lake", tmp_path / "idx", key_column=key_column, time_column="ts", epoch_unit="ms"
    )
    assert report["key_digests"]
    mine = [row for row in rows if row["id"] == A]
    middle = sorted(row["ts"] for row in mine)[1]
    cases = [
        ({}, mine),
        ({"order": "desc"}, sorted(mine, key=lambda row: -row["ts"])),
        ({"until": middle}, [row for row in mine if row["ts"] <= middle]),
        ({"min_count": 2}, [row for row in mine if row["file"] == 2]),
        ({"where": "digits::INT = 1 AND file > 0"}, [row for row in mine if row["file"] > 0]),
        ({"verify": False}, mine),
    ]
    with needle.open(tmp_path / "idx") as index:
        for options, wanted in cases * 2:  # the second time, from the row cache
            wanted = [{"n": row["n"]} for row in wanted]
            assert index.lookup(A, ["n"], **options).to_pylist() == wanted, options
            assert index.lookup(A, ["n"], offset=1, **options).to_pylist() == wanted[1:], options
            assert sum(file["value_count"] for file in index.covering(A, **options)) == len(wanted), options
            assert index.lookup_many([A, ABSENT] * 40, ["n"], **options).to_pylist() == wanted * 40, options
            pages, cursor = [], None
            for _ in wanted:
                page = index.lookup(A, ["n"], limit=1, after=cursor, report=True, **options)
                pages, cursor = pages + page.to_pylist(), page.report["next"]
            assert (pages, cursor) == (wanted, None), options


def test_an_unverified_file_that_holds_other_keys_is_stale(requests):
    path = requests.add(A)
    pq.write_table(pq.read_table(path), path, compression="none")
    requests.build()
    path.write_bytes(path.read_bytes().replace(A.encode(), B.encode()))
    with needle.open(requests.root) as index, pytest.raises(needle.NeedleError, match="stale|checksum"):
        index.lookup(A, ["n"], verify=False)


def test_an_expression_over_a_changing_scale_needs_whole_keys(requests):
    for scale in (2, 3):
        ids = [requests.random.randbytes(16).hex() for _ in range(1500)]
        prices = pa.array([decimal.Decimal("1.5")] * len(ids), pa.decimal128(9, scale))
        pq.write_table(pa.table({"id": ids, "price": prices}), requests.lake / f"{scale}.parquet")
    options = {"key_column": "concat(id, price)"}
    with pytest.raises(needle.NeedleError, match="--whole-keys"):
        needle.build_index(requests.lake, requests.root, **options)
    needle.build_index(requests.lake, requests.root, whole_keys=True, **options)
    assert len(needle.open(requests.root).lookup(f"{ids[0]}1.500")) == 1


def test_a_build_in_shares_stores_digests(requests):
    requests.add(A, TWIN_OF_A, C)
    requests.add(A, BUSY, TWIN_OF_BUSY)
    plan = shares.plan(requests.lake, requests.root, key_column="id", shares=2, ranges=3)
    scanned = [shares.scan(plan, share) for share in range(2)]
    shares.publish(plan, [shares.merge(plan, part, scanned) for part in range(3)])
    requests.check()


def test_keys_stay_whole_where_digests_would_not_pay(requests, tmp_path):
    first = requests.add()
    assert not needle.build_index(first, tmp_path / "covering", key_column="id", covering="sum(n)")[
        "key_digests"
    ]
    assert not needle.build_index(first, tmp_path / "short", key_column="n")["key_digests"]
    for name in ("b", "c"):  # each file has each key once
        (requests.lake / f"{name}.parquet").write_bytes(first.read_bytes())
        assert not requests.build()["key_digests"]
    assert not needle.compact(requests.root)["key_digests"]


@pytest.mark.parametrize("whole", [False, True])
def test_prepare_stores_digests_unless_told_not_to(requests, cli, tmp_path, whole):
    requests.add(A, TWIN_OF_A)
    places = ["--data", requests.lake, "--out", tmp_path / "out", "--index", requests.root]
    cli("prepare", *places, "--key-column", "id", "--mode", "row-groups", *["--whole-keys"] * whole)
    with needle.open(requests.root) as index:
        assert index.stats()["key_digests"] != whole
        assert index.lookup(A).to_pylist() == [row for row in requests.rows if row["id"] == A]


def test_bench_draws_keys_that_have_rows(requests, cli):
    requests.add()
    requests.build()
    assert cli("bench", "--index", requests.root).stdout
    drawn = needle.open(requests.root).sample(20)
    assert len(cli("query", "--index", requests.root, "--format", "jsonl", *drawn).stdout.splitlines()) == 20
