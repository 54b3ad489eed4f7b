"""Unique keys are stored as digests, and every answer stays exact, also where digests collide."""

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


def test_bench_draws_keys_that_have_rows(requests, cli):
    requests.add()
    requests.build()
    assert cli("bench", "--index", requests.root).stdout
    drawn = needle.open(requests.root).sample(20)
    assert len(cli("query", "--index", requests.root, "--format", "jsonl", *drawn).stdout.splitlines()) == 20
