"""VARIANT columns, shredded or not, read as JSON."""

import json
import random

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle
from support import variants
from support.iceberg_by_hand import HandTable, column
from support.rows import read_ipc
from support.variants import NO_NAMES, array, loads, metadata, record, variant_file

ERRORS = {
    "conflicting value and typed_value": "conflicting value and typed_value",
    "non-object value with shredded fields": "non-object value with shredded fields",
    "Unsupported shredded value type": "unsupported shredded value type",
}


def read(path, name="v"):
    return [loads(text) for text in pa.table(needle.read_parquet(path))[name].to_pylist()]


def test_every_public_case_gives_its_value_or_its_error(shared_dir, tmp_path):
    folder = shared_dir / "parquet-testing/shredded_variant"
    cases = [case for case in json.loads((folder / "cases.json").read_text()) if "parquet_file" in case]
    assert len(cases) > 130
    for case in cases:
        path = folder / case["parquet_file"]
        if "error_message" in case:
            (words,) = [ours for theirs, ours in ERRORS.items() if theirs in case["error_message"]]
            with pytest.raises(Exception, match=f'{path.name}: column "var": .*{words}'):
                read(path, "var")
            continue
        files = case.get("variant_files") or [case["variant_file"]]
        expected = [name and variants.decode(*variants.split((folder / name).read_bytes())) for name in files]
        assert read(path, "var") == expected, case

        out = tmp_path / path.stem
        needle.prepare(path, out, key_column="id")
        assert read(out / "part-00000.parquet", "var") == expected, case


def random_json(rng, depth=0):
    kind = rng.randrange(7 if depth < 3 else 5)
    if kind == 5:
        return [random_json(rng, depth + 1) for _ in range(rng.choice([0, 1, 3, 300 if depth == 2 else 2]))]
    if kind == 6:
        return {name: random_json(rng, depth + 1) for name in rng.sample("abcdé", rng.randrange(1, 5))}
    return [None, rng.random() < 0.5, rng.randrange(-(2**40), 2**40), 'x"\n' * rng.randrange(40), "é"][kind]


def test_files_that_duckdb_shreds_differently_are_one_column(cli, tmp_path):
    rng = random.Random(1)
    (tmp_path / "data").mkdir()
    shapes = [
        "STRUCT(a BIGINT, b VARCHAR)",
        "STRUCT(a VARCHAR[], c STRUCT(d BOOLEAN))",
        "BIGINT[]",
        "VARCHAR",
    ]
    expected = {f"k{n}": [] for n in range(5)}
    for number, shape in enumerate(shapes):
        rows = [(f"k{n % 5}", random_json(rng)) for n in range(100)]
        source = pa.table({"k": [k for k, _ in rows], "j": [json.dumps(v) for _, v in rows]})
        with duckdb.connect() as db:
            db.register("source", source)
            db.execute(
                f"COPY (SELECT k, j::JSON::VARIANT AS v FROM source) TO '{tmp_path}/data/{number}.parquet' "
                f"(SHREDDING {{'v': '{shape}'}})"
            )
        for key, value in rows:
            expected[key].append(value)
    cli("index", "--data", tmp_path / "data", "--index", tmp_path / "idx", "--key-column", "k")
    cli(
        "prepare",
        "--data",
        tmp_path / "data",
        "--out",
        tmp_path / "out",
        "--key-column",
        "k",
        "--index",
        tmp_path / "idx2",
    )
    for index in ("idx", "idx2"):
        for key, values in expected.items():
            rows = cli.json("query", key, "--index", tmp_path / index)["rows"]
            assert [loads(row["v"]) for row in rows] == values


def test_variants_inside_structs_lists_and_maps(cli, tmp_path):
    storage = pa.struct([pa.field(name, pa.binary(), nullable=False) for name in ("metadata", "value")])
    variant = pa.field("v", storage, metadata={"ARROW:extension:name": "parquet.variant"})
    one, word = ({"metadata": NO_NAMES, "value": value} for value in (b"\x0c\1", b"\x09hi"))
    columns = {
        "k": pa.array(["a", "a", "a"]),
        "s": pa.array(
            [{"n": 1, "v": one}, None, {"n": 2, "v": None}], pa.struct([("n", pa.int8()), variant])
        ),
        "l": pa.array([[one, None, word], [], None], pa.list_(variant)),
        "m": pa.array([None, [("x", word)], []], pa.map_(pa.string(), variant)),
    }
    columns["m"] = columns["m"].view(
        pa.map_(pa.string(), variant)
    )  # building a map drops its fields' metadata
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    expected = [
        {"k": "a", "s": {"n": 1, "v": "1"}, "l": ["1", None, '"hi"'], "m": None},
        {"k": "a", "s": None, "l": [], "m": {"x": '"hi"'}},
        {"k": "a", "s": {"n": 2, "v": None}, "l": None, "m": {}},
    ]
    cli("prepare", "--data", tmp_path / "a.parquet", "--out", tmp_path / "out", "--key-column", "k")
    needle.prepare(pa.table(columns), tmp_path / "from-arrow", key_column="k")
    for data in ("a.parquet", "out", "from-arrow"):
        cli("index", "--data", tmp_path / data, "--index", tmp_path / f"idx-{data}", "--key-column", "k")
        assert cli.json("query", "a", "--index", tmp_path / f"idx-{data}")["rows"] == expected


@pytest.mark.parametrize("annotation", [variants.VARIANT, {}], ids=["annotated", "bare"])
def test_a_variant_of_an_iceberg_table(follow, tmp_path, annotation):
    table = HandTable(tmp_path / "t", [column(1, "k", "string"), column(2, "doc", "variant")], version=3)
    path = tmp_path / "t/1.parquet"
    path.write_bytes(variant_file(metadata(b"n"), record(b"\x0c\7", [0], [0]), annotation, ids=True))
    table.commit(table.describe(path, 1))
    index = follow(table)
    index.sync()
    assert index.reply("a")["rows"] == [{"k": "a", "doc": '{"n":7}'}]


def nested(depth, repeats):
    value = b"\0"
    for _ in range(depth):
        value = array(value, [0] * repeats)
    return value


DAMAGED = {
    "no metadata": (b"", b"\0", "no metadata"),
    "a later version": (b"\2\0\0", b"\0", "version 2"),
    "no value": (NO_NAMES, b"", "ends too soon"),
    "a short integer": (NO_NAMES, b"\x18\1\2", "ends too soon"),
    "a long string": (NO_NAMES, b"\x40\xff\xff\xff\xffa", "ends too soon"),
    "an unknown type": (NO_NAMES, b"\xfc", "unknown type 63"),
    "bad text": (NO_NAMES, b"\x05\xff", "not UTF-8"),
    "a large scale": (NO_NAMES, b"\x20\xff\1\0\0\0", "scale"),
    "no such name": (NO_NAMES, record(b"\0", [0], [0]), "lacks the name"),
    "one name twice": (metadata(b"a", b"a"), record(b"\0\0", [0, 1], [0, 1]), "two fields of one name"),
    "too deep": (NO_NAMES, nested(1001, 1), "limit of 1000 levels"),
    "an exponential array": (NO_NAMES, nested(64, 2), "overlap"),
}


@pytest.mark.parametrize("case", DAMAGED)
def test_a_damaged_variant_is_refused_by_name(cli, tmp_path, case):
    names, value, words = DAMAGED[case]
    (tmp_path / "a.parquet").write_bytes(variant_file(names, value))
    message = cli.fails("cat", tmp_path / "a.parquet")
    assert 'a.parquet: column "v"' in message and words in message


def test_json_that_outgrows_the_limit_is_refused(cli, tmp_path):
    item = record(b"\0", [0], [0])
    value = array(item * 300, range(0, 300 * len(item), len(item)))
    (tmp_path / "a.parquet").write_bytes(variant_file(metadata(b"n" * 2**20), value))
    assert "limit of 256 MiB" in cli.fails("cat", tmp_path / "a.parquet")


def test_a_variant_is_ingested_as_json(cli, tmp_path):
    lake = ["--lake", tmp_path / "lake"]
    cli("init", *lake)
    cli(
        "table", "create", "t", *lake, "--columns", "k:utf8,v:json", "--packing-key", "k", "--lookup-key", "k"
    )
    (tmp_path / "a.parquet").write_bytes(variant_file(metadata(b"n"), record(b"\x0c\7", [0], [0])))
    cli("ingest", "t", tmp_path / "a.parquet", *lake)
    rows = read_ipc(cli("query", "a", *lake, "--table", "t", "--format", "arrow", binary=True).stdout)
    assert rows.to_pylist() == [{"k": "a", "v": '{"n":7}'}]
