"""Seeded series of changes, after each of which every kind of lookup must give DuckDB's answer."""

import random

import pyarrow as pa
import pytest

KEYS = [f"key{n}" for n in range(40)] + ["", "key", "k" * 40, "k" * 41, "é"]
OPTIONS = ["--covering", "sum(v),max(v)", "--dimension", "d", "--dimension", "v:sorted"]


def random_file(rng):
    rows = rng.choice([1, 5, 300, 3000])
    pool = [*rng.sample(KEYS, rng.randint(1, len(KEYS))), None]
    keys = rng.choices(pool, k=rows)
    if rng.random() < 0.5:
        keys.sort(key=str)
    return {
        "k": pa.array(keys, pa.string()),
        "v": [rng.randint(-2000, 2000) for _ in keys],
        "d": pa.array(rng.choices([1, 2, 3, None], k=rows), pa.int32()),
    }


def check(lake, forgotten, rng):
    shown = "(k IS NULL OR NOT list_contains(?::VARCHAR[], k))"
    everything = [row | {"p": int(row["p"])} for row in lake.expected(shown, forgotten)]
    assert lake.rows("--", *KEYS) == [row for key in KEYS for row in everything if row["k"] == key]
    assert lake.rows("--dimension", "d", "2") == [row for row in everything if row["d"] == 2]
    low, high = sorted(rng.randint(-2100, 2100) for _ in range(2))
    found = lake.rows("--dimension", "v", f"--range-start={low}", f"--range-end={high}")
    assert found == [row for row in everything if low <= row["v"] <= high]

    pairs = lake.sql(
        "SELECT k, filename AS file, count(*) AS value_count, sum(v)::BIGINT AS sum_v, max(v) AS max_v "
        f"FROM lake WHERE k IS NOT NULL AND {shown} GROUP BY ALL ORDER BY k, file",
        forgotten,
    )
    results = lake.json("query", "--covering-only", "--", *sorted(KEYS))["results"]
    assert [{"k": r["key"], **item} for r in results for item in r["covering_values"]] == pairs
    stats = lake.json("stats")
    assert (stats["num_keys"], stats["num_entries"]) == (len({pair["k"] for pair in pairs}), len(pairs))


@pytest.mark.parametrize("seed", [1, 2, *(pytest.param(n, marks=pytest.mark.long) for n in range(3, 20))])
def test_a_series_of_changes(lake, seed):
    rng = random.Random(seed)
    lake.write("p=0/first.parquet", random_file(rng))
    lake.build(*OPTIONS)
    forgotten = []
    for _ in range(14):
        step = rng.choice(["write", "write", "write", "remove", "forget", "compact"])
        memory = rng.choice([[], ["--memory-mb", "1"]])
        files = sorted(lake.lake.rglob("*.parquet"))
        if step == "forget":
            forgotten.append(rng.choice(KEYS))
            lake.json("forget", f"--key={forgotten[-1]}")
        elif step == "compact":
            assert lake.json("compact", *memory)["num_fragments"] == 1
        else:
            if step == "remove" and len(files) > 1:
                rng.choice(files).unlink()
            for _ in range(rng.randint(1, 3) if step == "write" else 0):
                lake.write(f"p={rng.randrange(3)}/{rng.randrange(3)}.parquet", random_file(rng))
            lake.json("index", *memory)
        check(lake, forgotten, rng)
    assert lake.json("verify", "--deep")["ok"]
