"""`needle prepare`: every mode holds the same data for every reader, and lookups on it are right."""

import itertools
import json
import random

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle
from support.rows import assert_same_rows, plain
from support.written import (
    FLAT_MODES,
    MODES,
    assert_engines_agree,
    cogrouped,
    in_order,
    keyed_table,
    read_duckdb,
    read_polars,
    read_pyarrow,
)

SEEDS = [1, 2, 3, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(4, 60))]


def files_of(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def save(table, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path)


def as_blobs(table, tmp_path):
    """The rows of a sorted table as `--format json` spells them, gathered by key."""
    needle.write_rows(table.drop_columns("key"), tmp_path / "rows.json", format="json")
    text, lines, end = (tmp_path / "rows.json").read_bytes().decode(), [], 1  # inside {"rows":[
    while (start := text.find("{", end)) >= 0:
        end = json.JSONDecoder().raw_decode(text, start)[1]
        lines.append(text[start:end])
    groups = itertools.groupby(zip(plain(table["key"]), lines, strict=False), lambda pair: pair[0])
    pairs = [(key, "[" + ",".join(line for _, line in rows) + "]") for key, rows in groups]
    return pa.table({"key": [key for key, _ in pairs], "events": [events for _, events in pairs]})


def stored_form(table, mode, tmp_path):
    table = in_order(table, "key", "timestamp")
    if mode == "blob":
        return as_blobs(table, tmp_path)
    return cogrouped(table) if mode == "cogrouped" else table


def assert_lookups(root, expected, step=7):
    keys = plain(expected["key"])
    with needle.open(root, cache_mb=0) as index:
        for key in ["k7", *sorted(set(keys) - {None})[::step]]:
            rows = pa.table(index.lookup(key, columns=expected.column_names))
            assert_same_rows(rows, expected.slice(keys.index(key), keys.count(key)))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("mode", MODES)
def test_every_reader_finds_the_same_data(tmp_path, mode, seed):
    table = keyed_table(f"{mode}{seed}", rows=900, columns=3)
    needle.prepare(table, tmp_path / "out", key_column="key", mode=mode, index=tmp_path / "same-pass")
    needle.build_index(tmp_path / "out", tmp_path / "later", key_column="key")

    expected = stored_form(table, mode, tmp_path)
    assert files_of(tmp_path / "out") == ["_SUCCESS", "part-00000.parquet"]
    assert_engines_agree(tmp_path / "out/part-00000.parquet", expected, tmp_path)
    assert_lookups(tmp_path / "same-pass", expected)
    assert_lookups(tmp_path / "later", expected)


@pytest.mark.parametrize("codec", ["snappy", "lz4_raw", "gzip", "none"])
@pytest.mark.parametrize("mode", ["sorted", "interleaved", "cogrouped"])
def test_other_codecs(tmp_path, mode, codec):
    table = keyed_table(codec, rows=600, columns=2, depth=1)
    needle.prepare(table, tmp_path / "out", key_column="key", mode=mode, codec=codec, index=tmp_path / "idx")
    assert_lookups(tmp_path / "idx", stored_form(table, mode, tmp_path), step=20)


@pytest.fixture(scope="module")
def prepared(reference_lake, tmp_path_factory):
    """A function from a mode to a folder with two days of the small lake in it, and both kinds of index."""
    folder, days = tmp_path_factory.mktemp("prepared"), sorted(reference_lake("small").glob("day=*"))[:2]

    def of(mode):
        if not (folder / mode).exists():
            lake = folder / mode / "lake"
            needle.prepare(days, lake, key_column="user_id", mode=mode, index=folder / mode / "same-pass")
            needle.build_index(lake, folder / mode / "later", key_column="user_id")
        return folder / mode

    of.table = pq.read_table(reference_lake("small"), filters=[("day", "<", "2024-01-03")])
    of.keys = random.Random(1).sample(sorted(set(of.table["user_id"].to_pylist())), 100)
    return of


def totals(root, keys):
    with needle.open(root, cache_mb=0) as index:
        return [index.lookup(key, report=True).report["totals"] for key in keys]


def ranges(cli, root, keys):
    results = cli.json("explain", *keys, "--index", root)["results"]
    return [sorted((r["file"], r["offset"], r["length"]) for r in result["ranges"]) for result in results]


@pytest.mark.parametrize("mode", FLAT_MODES)
def test_large_columns_read_back(prepared, mode):
    path = prepared(mode) / "lake/day=2024-01-02/part-00000.parquet"
    expected = prepared.table.slice(50_000).drop_columns("day")
    for read in (read_pyarrow, read_duckdb, read_polars):
        assert read(path).cast(expected.schema) == expected
    with needle.open(prepared(mode) / "same-pass") as index:
        found = pa.table(index.lookup_many(sorted(prepared.keys))).drop_columns("day")
    wanted = prepared.table.filter(pa.compute.field("user_id").isin(prepared.keys)).drop_columns("day")
    assert found == in_order(wanted, "user_id")


@pytest.mark.parametrize("mode", MODES)
def test_a_later_index_finds_the_same_ranges(cli, prepared, mode):
    folder = prepared(mode)
    assert ranges(cli, folder / "later", prepared.keys) == ranges(cli, folder / "same-pass", prepared.keys)
    again = needle.build_index(None, folder / "same-pass")
    assert (again["changed"], again["files_scanned"]) == (False, 0)


def test_the_default_reads_a_few_kilobytes_a_file(prepared):
    costs = sorted(
        t["bytes_ranged"] / t["files_touched"]
        for t in totals(prepared("zstd-frames") / "later", prepared.keys)
    )
    assert costs[len(costs) // 2] < 10_000


@pytest.mark.parametrize("index", ["same-pass", "later"])
def test_interleaved_takes_one_request_a_file(prepared, index):
    for total in totals(prepared("interleaved") / index, [*prepared.keys, "user_00000000"]):
        assert total["requests"] == total["files_touched"] > 0


def test_aligned_reads_start_on_a_boundary(cli, prepared):
    found = [item[1] for key in ranges(cli, prepared("aligned") / "later", prepared.keys) for item in key]
    assert len(found) > 300
    assert [offset for offset in found if offset % 4096] == []


def test_one_page_per_key_has_a_page_for_each(tmp_path):
    table, pages = in_order(keyed_table(1, rows=500, columns=1, depth=0), "key"), []
    needle.write_parquet(
        table, tmp_path / "f", mode="one-page-per-key", key_column="key", on_page=pages.append
    )
    sizes = [len(list(rows)) for _, rows in itertools.groupby(plain(table["key"]))]
    assert [page.rows for page in pages if page.column == "c0" and page.rows] == sizes


def test_a_blob_is_json_that_sql_can_unpack(prepared):
    query = """
        SELECT count(*), sum(e.duration_ms), count(e.context), max(epoch_ms(e.timestamp))
        FROM (SELECT unnest(from_json(events, '[{"timestamp": "TIMESTAMP", "duration_ms": "INT",
                                                 "context": "VARCHAR"}]')) AS e FROM read_parquet(?))"""
    table = prepared.table
    found = duckdb.execute(query, [f"{prepared('blob')}/lake/*/*.parquet"]).fetchone()
    latest = max(plain(table["timestamp"])) // 10**6
    assert found == (100_000, sum(plain(table["duration_ms"])), 100_000 - table["context"].null_count, latest)


def damage_copies(path):
    data, entry = bytearray(path.read_bytes()), json.loads(pq.read_metadata(path).metadata[b"needle.layout"])
    for at in range(
        int(entry["copies"][0]) + 2000, pq.read_metadata(path).row_group(0).column(0).data_page_offset, 61
    ):
        data[at] ^= 0x55
    path.write_bytes(data)


def rewrite_keeping_the_entry(path):
    entry = pq.read_metadata(path).metadata[b"needle.layout"]
    pq.write_table(read_pyarrow(path).replace_schema_metadata({"needle.layout": entry}), path)


def replace_in(old, new):
    return lambda path: path.write_bytes(path.read_bytes().replace(old, new))


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        (damage_copies, ""),
        (rewrite_keeping_the_entry, ""),
        (replace_in(b"NCP1\x04\0\0\0", b"NCP1\x09\0\0\0"), ""),
        (replace_in(b'{"version":1', b'{"version"?1'), ""),
        (replace_in(b'{"version":1', b'{"version":9'), "has version 9, from a later release"),
    ],
)
def test_a_layout_entry_that_does_not_fit_gives_no_wrong_rows(cli, tmp_path, change, warning):
    table, path = (
        keyed_table(4, rows=3000, columns=2, types=[pa.string()], depth=0),
        tmp_path / "out/part-00000.parquet",
    )
    needle.prepare(table, tmp_path / "out", key_column="key", mode="interleaved", codec="none")
    before = path.read_bytes()
    change(path)
    assert path.read_bytes() != before
    assert warning in cli("index", "--data", path, "--index", tmp_path / "idx", "--key-column", "key").stderr
    assert_lookups(tmp_path / "idx", in_order(table, "key", "timestamp"))


def test_keeps_hive_folders_and_merges_their_files(cli, tmp_path):
    lake, out = tmp_path / "lake", tmp_path / "out"
    save(pa.table({"id": pa.array([3, 1], pa.int32()), "a": ["x", "y"]}), lake / "c=a%2Fb/d=1/one.parquet")
    save(pa.table({"b": [0.5], "id": [2]}), lake / "c=a%2Fb/d=1/batch-7/two.parquet")
    save(pa.table({"id": [1], "a": ["z"]}), lake / "c=__HIVE_DEFAULT_PARTITION__/d=a b+/three.parquet")
    save(pa.table({"id": pa.array([], pa.int64())}), lake / "c=/d=1/empty.parquet")
    report = cli.json(
        "prepare", "--data", lake, "--out", out, "--key-column", "id", "--index", tmp_path / "idx"
    )

    folders = ["c=__HIVE_DEFAULT_PARTITION__/d=a b+", "c=a%2Fb/d=1"]
    assert files_of(out) == ["_SUCCESS", *(f"{folder}/part-00000.parquet" for folder in folders)]
    assert (report["input_files"], report["rows"], report["files"], report["index"]["num_keys"]) == (
        4,
        4,
        2,
        3,
    )
    merged = read_pyarrow(out / folders[1] / "part-00000.parquet")
    assert merged.to_pydict() == {"id": [1, 2, 3], "a": ["y", None, "x"], "b": [None, 0.5, None]}
    rows = cli.json("query", "1", "--index", tmp_path / "idx")["rows"]
    assert [(row["a"], row["c"], row["d"]) for row in rows] == [("z", None, "a b+"), ("y", "a/b", "1")]


def test_a_folder_fills_a_column_that_only_some_files_hold(tmp_path):
    save(pa.table({"id": [1], "day": ["mon"]}), tmp_path / "lake/day=mon/a.parquet")
    save(pa.table({"id": [1]}), tmp_path / "lake/day=tue/a.parquet")
    needle.prepare(tmp_path / "lake", tmp_path / "out", key_column="id")
    assert read_pyarrow(tmp_path / "out/day=tue/part-00000.parquet").to_pydict() == {
        "id": [1],
        "day": ["tue"],
    }


@pytest.mark.parametrize("mode", ["zstd-frames", "cogrouped"])
def test_a_folder_may_be_part_of_the_key(cli, tmp_path, mode):
    for tenant in "ab":
        save(
            pa.table({"id": [2, 1], "v": [tenant, tenant * 2]}), tmp_path / f"lake/tenant={tenant}/f.parquet"
        )
    needle.prepare(
        tmp_path / "lake", tmp_path / "out", key_column="tenant,id", mode=mode, index=tmp_path / "idx"
    )
    [row] = cli.json("query", "b||1", "--index", tmp_path / "idx")["rows"]
    assert row.get("events", [row])[0]["v"] == "bb"


def test_partitions_a_stream(tmp_path):
    places = ["a/b", None, "é =", "", "a/b"]
    table = pa.table({"id": [5, 4, 3, 2, 1], "place": places, "n": [1, 1, 1, 1, 2]})
    needle.prepare(
        table, tmp_path / "out", key_column="id", partition_by=["place", "n"], index=tmp_path / "idx"
    )
    assert "place=a%2Fb/n=2/part-00000.parquet" in files_of(tmp_path / "out")
    found = duckdb.execute("FROM read_parquet(?) ORDER BY id DESC", [f"{tmp_path}/out/*/*/*"]).fetchall()
    assert found == [(row["id"], row["n"], row["place"]) for row in table.to_pylist()]
    with needle.open(tmp_path / "idx") as index:
        assert [row["place"] for row in index.lookup_many([5, 4, 3, 2, 1]).to_pylist()] == places


def test_an_empty_folder_takes_no_partition_s_place(tmp_path):
    table = pa.table({"id": [1], "b": [1]})
    save(table, tmp_path / "lake/a.parquet")
    save(table.slice(0, 0), tmp_path / "lake/b=1/empty.parquet")
    needle.prepare(tmp_path / "lake", tmp_path / "out", key_column="id", partition_by="b")
    assert read_pyarrow(tmp_path / "out/b=1/part-00000.parquet").to_pydict() == {"id": [1]}
    assert files_of(tmp_path / "out") == ["_SUCCESS", "b=1/part-00000.parquet"]


def arrow_only_types(rows):
    numbers = pa.array([None if n % 7 == 3 else n * 1000 for n in range(rows)], pa.int64())
    words = numbers.cast(pa.string())
    return pa.table(
        {
            "id": range(rows),
            "lasted": numbers.cast(pa.duration("ms")),
            "local": numbers.cast(pa.timestamp("us", "Europe/Paris")),
            "seconds": numbers.cast(pa.timestamp("s")),
            "large": words.cast(pa.large_string()),
            "category": words.dictionary_encode(),
            "pair": pa.array([[n, -n] for n in range(rows)], pa.list_(pa.int32(), 2)),
            "price": numbers.cast(pa.int32()).cast(pa.decimal128(12, 2)),
        }
    )


@pytest.mark.parametrize("mode", ["zstd-frames", "interleaved"])
def test_arrow_readers_see_the_input_s_types(tmp_path, mode):
    source, path = tmp_path / "in.parquet", tmp_path / "out/part-00000.parquet"
    save(arrow_only_types(2000), source)
    needle.prepare(source, tmp_path / "out", key_column="id", mode=mode)
    for read in (read_pyarrow, read_polars, read_duckdb):
        ours, theirs = read(path), read(source)
        assert ours.schema.types == theirs.schema.types and ours.to_pylist() == theirs.to_pylist()


@pytest.mark.parametrize("why", ["differs", "absent", "int96", "partition", "cogrouped"])
def test_an_arrow_schema_that_would_not_fit_is_replaced(tmp_path, why):
    table = arrow_only_types(3)
    for name in "ab":
        pq.write_table(
            table.drop_columns("large") if (why, name) == ("differs", "b") else table,
            tmp_path / f"{name}.parquet",
            store_schema=(why, name) != ("absent", "b"),
            use_deprecated_int96_timestamps=why == "int96",
        )
    options = {"partition": {"partition_by": "large"}, "cogrouped": {"mode": "cogrouped"}}.get(why, {})
    needle.prepare(sorted(tmp_path.glob("*.parquet")), tmp_path / "out", key_column="id", **options)
    written = pq.ParquetFile(next((tmp_path / "out").rglob("*.parquet"))).read()
    if why == "cogrouped":
        written = pa.Table.from_struct_array(written["events"].combine_chunks().flatten())
    assert written["lasted"].type == (pa.int64() if why == "absent" else table["lasted"].type)
    assert written["category"].type == pa.string()


def test_the_same_pass_builds_covering_values_and_dimensions(cli, prepared, tmp_path):
    lake = prepared("zstd-frames") / "lake"
    spec = ["--key-column", "user_id", "--covering", "sum(duration_ms)", "--dimension", "country"]
    cli("prepare", "--data", lake, "--out", tmp_path / "out", "--index", tmp_path / "a", *spec)
    cli("index", "--data", tmp_path / "out", "--index", tmp_path / "b", *spec)
    for question in ([prepared.keys[0]], ["SE", "--dimension", "country", "--limit", "500"]):
        ours, theirs = (cli.json("query", *question, "--index", tmp_path / name) for name in "ab")
        assert ours["rows"] == theirs["rows"] != []
        assert ours["covering_values"] == theirs["covering_values"]


def test_sorts_out_of_core_into_several_files(tmp_path):
    rng, rows = random.Random(1), 60_000
    keys = [f"k{rng.randrange(5000)}" for _ in range(rows)]
    table = pa.table({"key": keys, "n": range(rows), "text": [rng.randbytes(9).hex() for _ in keys]})
    stages = []
    report = needle.prepare(
        table,
        tmp_path / "out",
        key_column="key",
        memory_mb=0.05,
        file_mb=0.4,
        progress=lambda *step: stages.append(step),
    )
    parts = [read_pyarrow(path) for path in sorted((tmp_path / "out").glob("*.parquet"))]
    assert pa.concat_tables(parts) == in_order(table, "key")
    assert all(a["key"][-1] != b["key"][0] for a, b in itertools.pairwise(parts)) and len(parts) > 2
    assert report["spilled_bytes"] > table.nbytes and stages[-1] == ("prepare", rows, 0)


@pytest.mark.parametrize("mode", MODES)
def test_one_key_larger_than_memory(cli, tmp_path, mode):
    rng, rows = random.Random(2), 30_000
    times = rng.sample(range(rows), rows)
    save(
        pa.table({"key": ["big"] * rows, "timestamp": times, "text": [f"{n:0100}" for n in times]}),
        tmp_path / "in.parquet",
    )
    done = cli(
        *("prepare", "--data", tmp_path / "in.parquet", "--out", tmp_path / "out", "--key-column", "key"),
        *("--mode", mode, "--memory-mb", 1, "--index", tmp_path / "idx"),
    )
    with needle.open(tmp_path / "idx") as index:
        found = index.lookup("big").to_pylist()
    if mode not in FLAT_MODES:
        assert len(found) == 1 and "must be held whole" in done.stderr
        found = [e for row in found for e in (json.loads(row["events"]) if mode == "blob" else row["events"])]
    assert [(row["timestamp"], row["text"]) for row in found] == [(n, f"{n:0100}") for n in range(rows)]


@pytest.mark.unsanitized
def test_a_key_with_more_events_than_a_row_holds(tmp_path):
    batch = pa.record_batch({"key": pa.array([7] * 2**16, pa.int8()), "flag": [True, False] * 2**15})
    with needle.ParquetWriter(tmp_path / "f", mode="cogrouped", key_column="key") as writer:
        for _ in range(2**8 + 1):
            writer.write(batch)
    events = read_pyarrow(tmp_path / "f")["events"]
    assert pa.compute.list_value_length(events).to_pylist() == [2**24, 2**16]


def test_the_output_does_not_depend_on_threads(prepared, tmp_path):
    lake = prepared("zstd-frames") / "lake"
    for threads in (1, 5):
        needle.prepare(lake, tmp_path / str(threads), key_column="user_id", threads=threads)
    for name in files_of(lake):
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "5" / name).read_bytes()
