"""A lookup gives exactly the rows that a scan of the same files would keep, in the same order."""

import collections
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.indexed import IndexedLake
from support.odd_files import ODD_FILES
from support.paths import SHARED_DIR
from support.random_data import SCALAR_TYPES, encodings_for, random_table, random_value, scalar_array, seeds
from support.rows import assert_same_rows, cat, plain, read_ipc
from support.spelling import as_key
from support.writers import WRITERS

WAYS = [["--cache-mb", "0"], ["--cache-mb", "1"], ["--plan", "fewest-rounds"]]


def look_up(lake, keys, *options):
    return read_ipc(lake.run("query", "--format", "arrow", *options, "--", *keys, binary=True).stdout)


def key_texts(table, parts):
    """Each row's key as typed, or None where a part is null. Both zeros are one key."""
    while any(name not in table.column_names for name in parts):
        table = table.flatten()
    columns = []
    for name in parts:
        kind = table[name].type
        values = ["0.0" if pa.types.is_floating(kind) and v == "-0.0" else v for v in plain(table[name])]
        columns.append([None if value is None else as_key(value, kind) for value in values])
    return [None if None in texts else "\x1f".join(texts) for texts in zip(*columns, strict=True)]


def rows_of(table, numbers):
    return pa.concat_tables([table[:0], *(table.slice(number, 1) for number in numbers)]).combine_chunks()


def check_lookups(cli, rng, folder, tables, parts, count=12):
    """`tables` are the rows of the files in `folder`, in the order of their paths."""
    lake = IndexedLake(cli, folder, folder.with_name("index"), "--key-column", ",".join(parts))
    table, rows = pa.concat_tables(tables), collections.defaultdict(list)
    for number, key in enumerate(key_texts(table, parts)):
        rows[key].append(number)
    known = [key for key in rows if key is not None and "\0" not in key]
    assert known
    for way in WAYS:
        keys = list(dict.fromkeys([*rng.choices(known, k=count), known[0], known[-1]]))
        assert_same_rows(look_up(lake, keys, *way), rows_of(table, [n for key in keys for n in rows[key]]))

    columns = rng.sample(table.column_names, rng.randint(1, table.num_columns))
    offset, limit = rng.randrange(3), rng.randint(1, 5)
    actual = look_up(lake, keys, "--columns", ",".join(columns), "--offset", offset, "--limit", limit)
    assert_same_rows(
        actual, rows_of(table.select(columns), [n for key in keys for n in rows[key][offset:][:limit]])
    )


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "lake").mkdir()
    return tmp_path / "lake"


def random_keys(rng, pool, kind, count):
    """Sorted, in short runs or scattered, with a few nulls after the first row."""
    picks = rng.choices(range(len(pool)), k=count)
    order = rng.choice(["sorted", "runs", "scattered"])
    picks = (
        sorted(picks)
        if order == "sorted"
        else [picks[i // 5] for i in range(count)]
        if order == "runs"
        else picks
    )
    return scalar_array(
        [None if i and rng.random() < 0.05 else pool[pick] for i, pick in enumerate(picks)], kind
    )


def key_pool(rng, kind, size):
    values = (random_value(rng, kind) for _ in range(size * 9))
    return [value for value in values if not isinstance(value, str) or "\0" not in value][:size]


def check_random_lake(cli, rng, folder, name, key_types, nested=False):
    writer, tables = WRITERS[name], []
    schema, pools = (
        writer.schema(rng, 4),
        [key_pool(rng, kind, rng.choice([3, 40, 200])) for kind in key_types],
    )
    parts = [f"k{i}" for i in range(len(key_types))]
    for number in range(rng.randint(1, 3)):
        table = random_table(rng, schema, rng.choice([9, 200, 600]))
        keys = [random_keys(rng, pool, kind, len(table)) for pool, kind in zip(pools, key_types, strict=True)]
        if nested:
            mask = pa.array([row % 11 == 10 for row in range(len(table))])
            table = table.append_column("s", pa.StructArray.from_arrays(keys, parts, mask=mask))
        else:
            table = pa.table(
                [*keys, *table.columns], pa.schema([*zip(parts, key_types, strict=True), *schema])
            )
        writer.write(rng, table, folder / f"part-{number}.parquet")
        tables.append(table)
    check_lookups(cli, rng, folder, tables, [f"s.{part}" for part in parts] if nested else parts)


@pytest.mark.parametrize("kind", SCALAR_TYPES, ids=str)
def test_every_key_type(cli, folder, kind):
    check_random_lake(cli, random.Random(str(kind)), folder, "pyarrow", [kind])


@pytest.mark.parametrize("width", [2, 4, 8])
def test_zeros_are_one_key_and_keep_their_signs(cli, folder, width):
    table = pa.table(
        {"k": np.array([0.0, -0.0, np.nan, 1, -0.0, -np.nan, 0.0], f"f{width}"), "row": range(7)}
    )
    pq.write_table(table, folder / "zeros.parquet")
    lake = IndexedLake(cli, folder, folder.with_name("index"), "--key-column", "k")
    for key, rows in [("0", [0, 1, 4, 6]), ("-0.0", [0, 1, 4, 6]), ("NaN", [2, 5])]:
        assert_same_rows(look_up(lake, [key]), rows_of(table, rows))


@pytest.mark.parametrize("seed", seeds(10, 300))
def test_compound_and_nested_keys(cli, folder, seed):
    rng = random.Random(seed)
    check_random_lake(cli, rng, folder, "pyarrow", rng.choices(SCALAR_TYPES, k=rng.randint(1, 3)), seed % 2)


@pytest.mark.parametrize("seed", seeds(4, 60))
@pytest.mark.parametrize("name", ["duckdb", "polars", "fastparquet"])
def test_lakes_of_other_writers(cli, folder, name, seed):
    rng = random.Random(seed)
    check_random_lake(cli, rng, folder, name, [rng.choice([pa.string(), pa.int64()])])


@pytest.mark.parametrize(
    ("old", "new", "common"),
    [
        (pa.int8(), pa.uint32(), pa.int64()),
        (pa.int64(), pa.uint64(), pa.decimal128(20, 0)),
        (pa.int32(), pa.decimal128(15, 2), pa.decimal128(15, 2)),
        (pa.float32(), pa.float64(), pa.float64()),
        (pa.date32(), pa.timestamp("us"), pa.timestamp("us")),
        (pa.timestamp("ms"), pa.timestamp("ns"), pa.timestamp("ns")),
        (pa.string(), pa.binary(), pa.string()),
    ],
    ids=str,
)
@pytest.mark.parametrize("parts", [["k"], ["s.k"], ["k", "s.k"]], ids=",".join)
def test_keys_that_widen_between_files(cli, folder, old, new, common, parts):
    """The files also differ in the order and presence of their columns and fields."""
    keys = (
        pa.array([3, 0, 3, None, 100], pa.int32())
        .cast(pa.int64() if "time" in str(old) else pa.int32())
        .cast(old)
    )
    numbers, nulls = pa.array(range(5)), pa.nulls(5, pa.int64())

    def struct(**fields):
        return pa.StructArray.from_arrays(fields.values(), fields)

    wide, newer = keys.cast(common), keys.cast(new)
    pq.write_table(pa.table({"k": keys, "s": struct(k=keys, a=numbers), "a": numbers}), folder / "1.parquet")
    pq.write_table(
        pa.table({"b": numbers, "s": struct(b=numbers, k=newer), "k": newer}), folder / "2.parquet"
    )
    # Beside binary, only a key stays text.
    plain = wide.cast(new) if old == pa.string() else wide
    outer, inner = (wide if name in parts else plain for name in ("k", "s.k"))
    tables = [
        pa.table({"k": outer, "s": struct(k=inner, a=a, b=b), "a": a, "b": b})
        for a, b in [(numbers, nulls), (nulls, numbers)]
    ]
    check_lookups(cli, random.Random(1), folder, tables, parts)


def long_table(rng, rows):
    """Columns whose pages and dictionaries span many blocks of 64 KiB, some of which do not compress."""
    draw = np.random.default_rng(rng.randrange(1 << 32))

    def nulls():
        return draw.random(rows) < rng.choice([0, 0.02, 0.6])

    def texts(count, distinct):
        words = pa.array(
            [f"spotify:track:{n:x}" * (1 + n % 3) for n in draw.integers(1 << 60, size=distinct)]
        )
        return words.take(draw.integers(distinct, size=count))

    offsets = pa.array(np.cumsum([0, *draw.integers(4, size=rows)]), pa.int32())
    items = offsets[-1].as_py()
    blob = pa.array([rng.randbytes(rng.choice([10, 150_000])) for _ in range(6)] + [None] * (rows - 6))
    keys = draw.integers(rows // 8, size=rows)
    return pa.table(
        {
            "k": np.sort(keys) if rng.random() < 0.6 else keys,
            "rising": pa.array(np.cumsum(draw.integers(1 << 20, size=rows)), mask=nulls()),
            "noise": pa.array(draw.random(rows), mask=nulls()),
            "flag": pa.array(draw.random(rows) < 0.3, mask=nulls()),
            "small": pa.array(draw.integers(3000, size=rows, dtype=np.int32), mask=nulls()),
            "text": texts(rows, rng.choice([50, 9000])).take(pa.array(np.arange(rows), mask=nulls())),
            "numbers": pa.ListArray.from_arrays(offsets, draw.integers(1 << 40, size=items)),
            "words": pa.ListArray.from_arrays(offsets, texts(items, 5000)),
            "blob": blob,
        }
    )


def write_long_pages(rng, table, path):
    paths = {f"{f.name}.list.element" if pa.types.is_list(f.type) else f.name: f.type for f in table.schema}
    dictionary = [name for name in paths if rng.random() < 0.4]
    encodings = {
        name: rng.choice(encodings_for(getattr(kind, "value_type", kind)))
        for name, kind in paths.items()
        if name not in dictionary
    }
    pq.write_table(
        table,
        path,
        compression=rng.choice(["snappy", "snappy", "snappy", "none", "zstd", "lz4"]),
        data_page_version=rng.choice(["1.0", "2.0"]),
        use_dictionary=dictionary,
        column_encoding=encodings,
        dictionary_pagesize_limit=rng.choice([200_000, 1 << 22]),
        data_page_size=rng.choice([300_000, 1 << 22]),
        max_rows_per_page=1 << 20,
        write_page_checksum=rng.random() < 0.3,
    )


@pytest.mark.parametrize("seed", seeds(8, 150))
def test_pages_of_many_blocks(cli, folder, seed):
    rng, path = random.Random(seed), folder / "long.parquet"
    table = long_table(rng, 60_000)
    write = [
        write_long_pages,
        write_long_pages,
        WRITERS["duckdb"].write,
        write_long_pages,
        WRITERS["polars"].write,
    ]
    write[seed % len(write)](rng, table, path)
    check_lookups(cli, rng, folder, [table], ["k"], count=25)


@pytest.mark.parametrize("name", ODD_FILES)
def test_odd_files(cli, folder, name):
    odd = ODD_FILES[name]()
    (folder / "odd.parquet").write_bytes(odd.data)
    lake = IndexedLake(cli, folder, folder.with_name("index"), "--key-column", "k")
    last = (len(odd.values) - 1) // 3
    keys = list({*range(0, last, 1 + last // 60), last, *(min(last, n * 65536 // 12) for n in range(4))})
    random.Random(name).shuffle(keys)
    for way in WAYS:
        expected = [value for key in keys for value in odd.values[key * 3 : key * 3 + 3]]
        assert plain(look_up(lake, keys, *way)["v"]) == expected


def public_files():
    paths = sorted((SHARED_DIR / "parquet-testing").glob("*.parquet"))
    return [path.name for path in paths if "corrupt" not in path.name and "large_string" not in path.name]


@pytest.mark.parametrize("name", public_files() or ["none found"])
def test_public_files(cli, folder, shared_dir, name):
    """By the first column that can be a key, against our own scan, which tests/parquet checks."""
    (folder / name).write_bytes((shared_dir / "parquet-testing" / name).read_bytes())
    table = cat(cli, folder / name)
    usable = [
        field.name
        for field in table.schema
        if not pa.types.is_nested(field.type)
        and not pa.types.is_temporal(field.type)
        and table[field.name].null_count < len(table)
    ]
    if usable:
        check_lookups(cli, random.Random(name), folder, [table], usable[:1], count=3)
    else:
        assert table.column_names[0] in cli.fails(
            "index", "--data", folder, "--index", folder.with_name("index"), "--key-column", "none"
        )
