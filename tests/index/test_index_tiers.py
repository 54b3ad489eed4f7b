"""Fragments are merged in tiers as builds add them."""

import json
import random
import resource

import pytest

import needle
from support.delta import HandTable, removal


def values(index, key):
    with needle.open(index) as opened:
        return sorted(opened.lookup(key, columns=["v"]).to_pydict()["v"])


@pytest.mark.parametrize("include", [None, "v"])
def test_merges_keep_masks_forgotten_keys_and_included_columns(tmp_path, include):
    rng, table, index = random.Random(1), HandTable(tmp_path / "t"), tmp_path / "idx"
    live, most = {}, 0
    for step in range(60):
        rows = [(rng.choice("abc"), 10 * step + n) for n in range(4)]
        action = table.write({"k": [k for k, _ in rows], "v": [v for _, v in rows]})
        changes = [action]
        if step % 3 == 2:
            old, old_rows = live.pop(rng.choice(sorted(live)))
            changes.append(removal(old))
            if step % 2 and len(old_rows) == 4:
                changes.append(table.masked(old, [0]))
                live[-step] = (changes[-1], old_rows[1:])
        live[step] = (action, rows)
        table.commit(*changes)
        report = needle.build_index(table.folder, index, key_column="k", include=include)
        assert report["fragment"] in json.dumps(report["fragments"])
        most = max(most, report["num_fragments"])
        if step == 20:
            needle.forget(index, ["c"])
        for key in "abc":
            expected = sorted(v for _, kept in live.values() for k, v in kept if k == key)
            assert values(index, key) == ([] if key == "c" and step >= 20 else expected), step
    assert most < 8
    assert len(list((index / "fragments").glob("*.fragment"))) <= 16


def test_a_large_fragment_is_left_alone(lake):
    lake.write("large.parquet", {"k": [str(n) for n in range(100_000)], "v": range(100_000)})
    large = lake.build("--whole-keys")["fragment"]
    for number in range(9):
        lake.write(f"{number}.parquet", {"k": ["a"], "v": [number]})
        report = needle.build_index(None, lake.index)
    assert large in json.dumps(report["fragments"]) and report["num_fragments"] < 8
    assert lake.values("a") == list(range(9))


def test_a_remote_index_stays_small_and_needs_few_descriptors(lake, s3, monkeypatch, private_cache):
    for name, value in s3.env().items():
        if value is not None:
            monkeypatch.setenv(name, value)
    lake.index = f"{s3.uri}/idx"
    for number in range(21):
        lake.write(f"{number:02}.parquet", {"k": ["a"], "v": [number]})
        report = needle.build_index(lake.lake, lake.index, key_column="k", include="v")
    assert report["num_fragments"] < 8 and len(s3.objects) < 40
    assert len([path for path in private_cache.rglob("*") if path.is_file()]) < 40

    def limit():  # too low for a descriptor for each object, beside the connections
        resource.setrlimit(resource.RLIMIT_NOFILE, (28, 28))

    assert lake.json("compact", preexec_fn=limit)["num_fragments"] == 1
    assert lake.values("a") == list(range(21))
