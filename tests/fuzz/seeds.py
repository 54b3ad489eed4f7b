"""Valid inputs for each fuzz target, from our writers and others'. `count` scales how many."""

import datetime
import decimal
import io
import json
import random
import tempfile
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pyroaring

from support import delta, expressions, iceberg_by_hand, tokens, variants
from support.cli import Cli
from support.odd_files import ODD_FILES
from support.random_data import random_schema, random_table, random_write_options

MODES = ["zstd-frames", "interleaved", "cogrouped", "aligned", "one-page-per-key"]


def parquet(table, **options):
    out = io.BytesIO()
    pq.write_table(table, out, **options)
    return out.getvalue()


def events(rows, first=0):
    numbers = range(first, first + rows)
    return pa.table(
        {
            "k": [str(n // 2 % 7) for n in numbers],
            "timestamp": [n if n % 5 else None for n in numbers],
            "d": pa.array([n % 6 for n in numbers], pa.int32()),
            "e": [str(n % 3) for n in numbers],
            "v": [[{"price": decimal.Decimal(n)}] * (n % 3) for n in numbers],
        }
    )


def long_pages(rng):
    """Pages of several blocks, so that they have seek points."""
    numbers = [rng.randrange(1 << 40) if n % 9 else None for n in range(4500)]
    words = [f"{n % 1500:016}" for n in range(4500)]
    plain = {"compression": "none", "use_dictionary": False, "store_schema": False}
    yield parquet(pa.table({"v": numbers}), **plain, column_encoding="DELTA_BINARY_PACKED")
    yield parquet(pa.table({"v": numbers}), **plain, column_encoding="BYTE_STREAM_SPLIT")
    yield parquet(pa.table({"v": words[:1000]}), **plain, data_page_version="2.0")
    yield parquet(pa.table({"v": words * 3}), compression="none", store_schema=False)
    yield parquet(pa.table({"v": [[word] * 2 for word in words]}), **plain | {"compression": "snappy"})


def pages(rng, count):
    for n in range(count):
        schema = random_schema(rng, rng.randint(1, 2))
        options = random_write_options(rng, schema) | {"store_schema": False, "write_statistics": n % 8 == 0}
        if n % 2:
            options["compression"] = "none"
        yield parquet(random_table(rng, schema, rng.choice([3, 20, 130])), **options)
    yield from long_pages(rng)
    yield from (data for build in list(ODD_FILES.values())[:count] if len(data := build().data) < 1 << 16)
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "in.parquet")
        source.write_bytes(parquet(events(20)))
        for mode in MODES[:count]:
            out = Path(folder, mode)
            Cli()("prepare", "--data", source, "--out", out, "--key-column", "k", "--mode", mode)
            yield from (path.read_bytes() for path in out.glob("*.parquet"))


def footer(rng, count):
    for data in pages(rng, count):
        yield data[-8 - int.from_bytes(data[-8:-4], "little") : -8]


def snappy(rng, count):
    for _ in range(count):
        words = [rng.randbytes(rng.choice([1, 2, 5, 30, 70, 300])) for _ in range(rng.choice([1, 3, 12]))]
        yield pa.compress(b"".join(rng.choices(words, k=rng.choice([2, 20, 200]))), "snappy", asbytes=True)


def index(rng, count):
    """Two fragments, covering values, dimensions and a forgotten key, over small files of any encoding."""
    cli = Cli()
    for n in range(max(count // 8, 2)):
        with tempfile.TemporaryDirectory(dir="/tmp") as folder:
            lake, root = Path(folder, "p=1"), Path(folder, "index")
            lake.mkdir()
            extras = ["--covering", "sum(d),max(e)", "--dimension", "d:sorted", "--dimension", "e"] * (n % 2)
            extras += ["--include", "d,e" if n % 2 else "v"] * (n % 4 < 2)
            for file in range(1 + n % 2):
                table = events(14, file * 14)
                if n % 2 == 0:
                    table = table.select(["k"]).append_column(
                        "v", random_table(rng, random_schema(rng, 1, depth=1), 14)[0]
                    )
                options = random_write_options(rng, table.schema) | {"write_page_index": False}
                options |= {"store_schema": False, "write_statistics": False, "write_batch_size": 7}
                (lake / f"{file}.parquet").write_bytes(parquet(table, **options))
                cli("index", "--data", folder + "/p=*/*", "--index", root, "--key-column", "k", *extras)
            if n % 4 == 1:
                cli("forget", "--index", root, "--key", "4")
            registry = (root / "registry.json").read_text()
            objects = [path for path in root.glob("fragments/*") if path.name in registry]
            members = [root / "registry.json", *objects, *lake.iterdir()]
            yield b"".join(f"\n--file:{path.name}\n".encode() + path.read_bytes() for path in members)


def avro(rng, count):
    price = {"type": "fixed", "name": "price", "size": 4}
    spec = [
        iceberg_by_hand.partition_field(1000 + n, 1 + n, "identity", kind)
        for n, kind in enumerate(["string", "int", price, "double"])
    ]
    file = {
        "file_path": "/t/a.parquet",
        "file_format": "PARQUET",
        "partition": {"p1000": "a", "p1001": 3, "p1002": b"\0\0\1\2", "p1003": 1.5},
        "record_count": 3,
        "file_size_in_bytes": 900,
        "content": 0,
    }
    bounds = [{"key": iceberg_by_hand.FILE_PATH_ID, "value": b"/t/a.parquet"}]
    vector = {"referenced_data_file": "/t/a.parquet", "content_offset": 4, "content_size_in_bytes": 40}
    files = [
        file,
        file | {"content": 1, "lower_bounds": bounds, "upper_bounds": bounds},
        file | {"content": 1, "file_format": "PUFFIN", **vector},
        file | {"content": 2, "equality_ids": [2, 1]},
    ]
    listed = {"manifest_path": "/t/m.avro", "manifest_length": 9, "partition_spec_id": 0}
    others = [{"type": "map", "values": "float"}, {"type": "enum", "name": "e", "symbols": ["a"]}, "boolean"]
    others += [["null", "e"], {"type": "array", "items": "null"}]
    contents = [
        (iceberg_by_hand.entry_schema(spec, 2), [{"status": 1, "data_file": f} for f in files]),
        (iceberg_by_hand.entry_schema(spec, 1), [{"status": 0, "data_file": file}]),
        (iceberg_by_hand.list_schema(2), [listed | {"content": 0, "sequence_number": 1}] * 2),
        (
            {
                "type": "record",
                "name": "r",
                "fields": [{"name": f"f{n}", "type": t} for n, t in enumerate(others)],
            },
            [{"f0": {"a": 1.0}, "f1": "a", "f2": True, "f3": "a", "f4": [None]}],
        ),
    ]
    for codec in ["null", "deflate", "zstandard", "snappy"]:
        for schema, records in contents:
            out = io.BytesIO()
            fastavro.writer(out, schema, records, codec=codec, sync_marker=rng.randbytes(16))
            yield out.getvalue()


def delta_log(rng, count):
    """A checkpoint and two commits, each behind a separator. The checkpoint is often left out."""
    pair = {"type": "struct", "fields": [delta.field("x", "decimal(9,2)", "c5", 5)]}
    nested = {"type": "map", "keyType": "string", "valueType": {"type": "array", "elementType": pair}}
    partitions = [("date", "2024-01-31"), ("binary", "\1"), ("decimal(9,8)", "1E-8"), ("timestamp", None)]
    for n in range(count):
        kind, text = rng.choice(partitions)
        mode = rng.choice([None, "name", "id"])
        fields = [delta.field("k", "long", "k", 1), delta.field("p", kind, "p", 2)]
        with tempfile.TemporaryDirectory() as folder:
            table = delta.HandTable(folder, [*fields, delta.field("m", nested, "c3", 3)], ["p"], mode)
            file = {"add": {"path": "p=a%20b/a.parquet", "size": 9, "partitionValues": {"p": text}}}
            checkpoint = table.checkpoint("classic", file)[0].read_bytes() if n % 3 == 0 else b""
            first = delta.lines([table.protocol, table.metadata(), file])
            masked = table.masked(file, rng.sample(range(99), 5), "i")
            second = delta.lines(
                [{"commitInfo": {"timestamp": 1}}, delta.removal(file), masked, table.metadata(fields)]
            )
        yield b"\n--\n".join([checkpoint, first.encode(), second.encode()])


def vector(rng, count):
    for n in range(count):
        rows = [rng.randrange(1 << rng.choice([8, 19, 34])) for _ in range(rng.choice([0, 3, 30]))]
        rows += range(70_000, 70_000 + rng.choice([0, 9, 9000]), rng.choice([1, 2]))
        bitmap = pyroaring.BitMap64(rows, optimize=n % 2 == 0).serialize()
        yield bitmap if n else iceberg_by_hand.vector_blob(bitmap)


VALUES = {
    "k": ["ann", 'é😀 "a",\nb', 7],
    "b": [True, "0", "false"],
    "i": [-(2**31), "12", 1e3],
    "l": [2**63 - 1, 0],
    "f": [1.5, "NaN", "-Infinity"],
    "g": [-2.5e-300, 0.1],
    "n": ["1234567.89", 0.5],
    "w": ["-1.0000000001", 10**27],
    "y": ["AAEC/w==", ""],
    "u": ["123e4567-e89b-12d3-a456-426614174000"],
    "d": [datetime.date(2024, 2, 29).isoformat(), 19000],
    "m": ["2024-01-31T12:00:00.250+05:30", 1706702400000],
    "t": ["0001-01-01 00:00:00.000001Z"],
    "j": [{"a": [1.5, None, {"b": "\0"}]}, "text"],
    "a": [[{"x": 1, "s": "a", "z": [True, None]}, None, {}], []],
}
SPELLINGS = {
    "b": ["yes", "N"],
    "i": ["1,234", "(5)", " +7 ", "N/A"],
    "n": ["1.234,50", "$1,234.50", "12 €", "5%"],
    "d": ["31/01/2024", "Jan 31, 2024", "31-Jan-24", "20240131"],
    "m": ["1/31/2024 1:05 PM", "31.01.2024 13:05:59", "2024-01-31 12:00:00 UTC"],
}


def columns(rng):
    return ["k", *rng.sample(list(VALUES)[1:], rng.choice([1, 2, 5, 14]))]


def encode(rng, text):
    return text.replace("\n", rng.choice(["\n", "\n", "\r\n", "\r"])).encode(
        rng.choice(["utf-8"] * 5 + ["utf-8-sig", "utf-16", "utf-16-be"])
    )


def json_rows(rng, count):
    for n in range(count):
        rows = [{name: rng.choice(VALUES[name]) for name in columns(rng)} for _ in range(2)]
        lines = "\n".join(json.dumps(row, ensure_ascii=n % 2 == 0) for row in rows)
        yield encode(rng, lines if n % 4 else json.dumps(rows, indent=1))


def csv_rows(rng, count):
    def cell(value):
        text = json.dumps(value) if isinstance(value, list | dict) else str(value)
        return '"' + text.replace('"', '""') + '"' if set(text) & set('",\n') else text

    for n in range(count):
        names, separator = columns(rng), rng.choice([",", ",", ";", "\t", "|", ", "])
        values = VALUES | SPELLINGS if n % 2 else VALUES
        lines = [names, *([cell(rng.choice(values[name])) for name in names] for _ in range(2))]
        head = f"sep={separator}\n" if n % 8 == 7 else ""
        yield encode(rng, head + "".join(separator.join(line) + "\n" for line in lines))


def token(rng, count):
    grants = [{"all": True}, {"key": "é\0"}, {"namespace": 7, "key": "a", "tables": ["t", "u"]}]
    for grant in grants:
        for more in [{}, {"iss": "us", "aud": ["x", "lake"], "nbf": 1.5}, {"scope": "read write"}]:
            claims = {"exp": 99999999999, "scope": "read", **grant, **more}
            yield b'{"alg":"HS256","typ":"JWT"}\n' + json.dumps(claims).encode()
    yield from (tokens.token(algorithm, all=True).encode() for algorithm in ["HS256", "ES256", "RS256"])


def azure_uri(_rng, _count):
    yield from (b"c/k", b"c@a/k/", b"c@a.dfs.core.windows.net/k?sig=1", b"a.blob.core.windows.net/c/k")


def cursor(_rng, _count):
    """What stands between a cursor's fingerprint and its checksum, for three keys."""
    head = bytes([5, 2, 0, 0, 0, 0])
    time = bytes([0, 0x90, 0x4E, 0])
    past, tie = b"\2" + time, b"\3" + time + bytes([7, 2, 16, 9, 3])
    in_file = b"\4\x81\1" + bytes(8) + bytes([1, 6, 2, 8, 5, 3, 1, 8])
    yield from (head + runs for runs in [b"\0\3", b"\1\1" + past + tie, in_file + b"\0\1" + in_file])
    yield b"AVfTbl9tGGy7AAEAAAAAAgCAgKiS3Y_Tpi8AyHi2Fw"


def expr(rng, count):
    generator = expressions.Generator(rng)
    yield b"length(tags) + geo.x -- note"
    yield b"s ILIKE '%a!_%' ESCAPE '!' IS NOT TRUE"
    yield b"list_contains(tags, s->>'a') IS DISTINCT FROM ends_with(s, s)"
    for n in range(count):
        text = expressions.our_text(generator.expression(rng.choice(list(expressions.TYPES)), 1 + n % 3))
        yield f"{text}\0{expressions.text(rng)}".encode()


def keys(rng, count):
    definitions = [
        *("s", "tags", "items.sku", "geo.s.a", "j.a.b", "s.a:sorted", "items.sku.a", "j->'a' AS x"),
        *("lower(tags)", "length(tags) + n AS m:sorted", 'concat(items.sku, items.n, tags) AS "a b"'),
        *("j.a::BIGINT AS seats", "CASE WHEN geo.x > 1 THEN s END", "coalesce(j.b, 'none')", "now()"),
    ]
    values = ['{"a": [{"b": 1}, {"b": ["x", null]}], "a": 2}', '[[{"a": "\\u00e9"}], 3]', '{"a": ', "[" * 120]
    for n in range(count):
        yield f"{definitions[n % len(definitions)]}\0{rng.choice(values)}".encode()


def sql(rng, count):
    yield from Path(__file__).with_name("statements.sql").read_bytes().splitlines()


def row_entry(rng, count):
    """The target changes bytes of an entry of its own: each is two bytes of offset, and a value."""
    for changes in range(count):
        yield b"".join(
            bytes([rng.randrange(256), rng.randrange(3), rng.randrange(9)]) for _ in range(changes % 4)
        )


def variant(rng, count):
    """The metadata's size in one byte, the metadata, and a value."""
    names = variants.metadata(b"a", b"b", b"c")
    scalars = [bytes([kind << 2]) + b"\2\0\0\0" + b"a" * 13 for kind in range(21)] + [b"\x09hi"]
    for _ in range(count):
        value = rng.choice(scalars)
        for _ in range(rng.randrange(4)):
            data, offsets = value + rng.choice(scalars), [0, len(value)]
            value = rng.choice([variants.array(data, offsets), variants.record(data, [0, 2], offsets)])
        yield bytes([len(names)]) + names + value


MAKERS = {
    "avro": avro,
    "azure_uri": azure_uri,
    "csv": csv_rows,
    "cursor": cursor,
    "delta": delta_log,
    "expr": expr,
    "footer": footer,
    "index": index,
    "json": json_rows,
    "keys": keys,
    "pages": pages,
    "row_entry": row_entry,
    "snappy": snappy,
    "sql": sql,
    "token": token,
    "variant": variant,
    "vector": vector,
}


def write_seeds(target, folder, count):
    made = list(MAKERS[target](random.Random(1), count))  # first, since a folder counts as seeded
    folder.mkdir(parents=True, exist_ok=True)
    for n, data in enumerate(made):
        (folder / f"seed-{n}").write_bytes(data)
