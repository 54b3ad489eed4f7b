"""What Needle writes as JSON Lines or CSV, it loads back unchanged."""

import json
import random
import struct
from decimal import Decimal

import pyarrow as pa
import pytest

from support.random_data import seeds

WORDS = [
    "",
    " ",
    "a",
    " b ",
    "null",
    "NULL",
    "\\N",
    "123",
    "=1+2",
    "'x",
    '{"a":1}',
    '"q"',
    "é😀",
    "\r\n",
    "\t;,|\0",
]


def text(rng):
    return "".join(rng.choices(WORDS, k=rng.choice([1, 1, 3])))


def document(rng, depth=2):
    kind = rng.randrange(5 if depth else 3)
    if kind == 3:
        return [rng.choice([None, document(rng, depth - 1)]) for _ in range(rng.randrange(3))]
    if kind == 4:
        return {text(rng): document(rng, depth - 1) for _ in range(rng.randrange(3))}
    return [text(rng), rng.choice([0, -1.5e300, 10**30]), rng.random() < 0.5][kind]


def integer(rng, bits):
    return rng.choice([-(2 ** (bits - 1)), 2 ** (bits - 1) - 1, rng.getrandbits(rng.randrange(1, bits)) - 9])


def real(rng, form):
    drawn = struct.unpack(form, rng.randbytes(struct.calcsize(form)))[0]
    return rng.choice([drawn, drawn, -0.0, 1.125, float("nan"), float("-inf")])


SCALARS = {
    "bool": (pa.bool_(), lambda rng: rng.random() < 0.5),
    "int32": (pa.int32(), lambda rng: integer(rng, 32)),
    "int64": (pa.int64(), lambda rng: integer(rng, 64)),
    "float32": (pa.float32(), lambda rng: real(rng, "f")),
    "float64": (pa.float64(), lambda rng: real(rng, "d")),
    "decimal(38,3)": (pa.decimal128(38, 3), lambda rng: Decimal(f"{integer(rng, 120)}e-3")),
    "utf8": (pa.utf8(), text),
    "binary": (pa.binary(), lambda rng: rng.choice([rng.randbytes(rng.randrange(5)), b"\x9e\xe9\x65"])),
    "uuid": (pa.binary(16), lambda rng: rng.randbytes(16)),
    "date": (pa.date32(), lambda rng: integer(rng, 32)),
    "timestamp_ms": (pa.timestamp("ms", "UTC"), lambda rng: integer(rng, 64)),
    "timestamp_us": (pa.timestamp("us", "UTC"), lambda rng: integer(rng, 64)),
    "duration_ms": (pa.duration("ms"), lambda rng: integer(rng, 64)),
    "duration_ns": (pa.duration("ns"), lambda rng: integer(rng, 64)),
    "json": (pa.utf8(), lambda rng: json.dumps(document(rng), ensure_ascii=rng.random() < 0.5)),
}


def columns():
    """Each scalar type by itself, and inside a list of structs."""

    def maybe(rng, draw):
        return None if rng.random() < 0.15 else draw(rng)

    def items(draw):
        return lambda rng: [maybe(rng, lambda rng: {"v": maybe(rng, draw)}) for _ in range(rng.randrange(3))]

    for name, (kind, draw) in SCALARS.items():
        yield name, kind, lambda rng, draw=draw: maybe(rng, draw)
        nested = pa.list_(pa.struct({"v": kind}))
        yield f"list<struct<v:{name}>>", nested, lambda rng, draw=draw: maybe(rng, items(draw))


@pytest.mark.parametrize("seed", seeds(2, 30))
def test_every_type(cli, target, seed):
    rng, count = random.Random(seed), 150
    kinds = {f"c{n}": column for n, column in enumerate(columns())}
    spec = {"k": "utf8", "n": "int32"} | {name: kind for name, (kind, _, _) in kinds.items()}
    rows = {"k": [text(rng) for _ in range(count)], "n": range(count)}
    rows |= {
        name: pa.array([draw(rng) for _ in range(count)], kind) for name, (_, kind, draw) in kinds.items()
    }
    target.create(spec, sort_key="n")
    target.lake.ingest("t", pa.table(rows))

    def written(table, *form):
        return cli("cat", target.lake.parts(table)["parts"][0]["path"], "--format", *form, binary=True).stdout

    for name, form in [("lines", ["jsonl"]), ("cells", ["csv", "--raw-csv"])]:
        target.lake.create_table(name, spec, packing_key="k", sort_key="n")
        target.lake.ingest(name, written("t", *form), quoting="csv")
        assert written(name, "json") == written("t", "json")
