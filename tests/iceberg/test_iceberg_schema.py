"""Binding the columns of files to the table's current schema."""

import datetime as dt
import json
import uuid
from decimal import Decimal

import pyarrow as pa
import pytest

from support.iceberg_by_hand import HandTable, arrow, column, partition_field, with_id

K, V = column(1, "k", "string"), column(2, "v", "long")
UTC = dt.timezone.utc
ID = uuid.UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7")
NOON = dt.datetime(2017, 11, 16, 12, 31, 8, 123456)
NOON_US = 1510835468123456

# An Iceberg type, a value in JSON, as Avro holds it and of which type, and as a lookup gives it.
SCALARS = [
    ("boolean", True, True, "boolean", True),
    ("int", -34, -34, "int", -34),
    ("long", 2**63 - 1, 2**63 - 1, "long", 2**63 - 1),
    ("float", 0.1, 0.1, "float", pa.scalar(0.1, pa.float32()).as_py()),
    ("double", 1e-300, 1e-300, "double", 1e-300),
    ("decimal(9, 2)", "-14.20", b"\xfa\x74", {"type": "fixed", "name": "d", "size": 2}, Decimal("-14.20")),
    ("date", "1969-12-31", -1, "int", dt.date(1969, 12, 31)),
    ("time", "12:31:08.123456", NOON_US % 86_400_000_000, "long", NOON.time()),
    ("timestamp", NOON.isoformat(), NOON_US, "long", NOON),
    ("timestamptz", NOON.isoformat() + "+00:00", NOON_US, "long", NOON.replace(tzinfo=UTC)),
    ("timestamp_ns", NOON.isoformat() + "000", NOON_US * 1000, "long", NOON),
    ("string", "é/%2F", "é/%2F", "string", "é/%2F"),
    ("string", "", "", "string", ""),
    ("uuid", str(ID), ID.bytes, {"type": "fixed", "name": "u", "size": 16}, ID),
    ("fixed[2]", "00FF", b"\0\xff", "d", b"\0\xff"),
    ("binary", "000102ff", b"\0\1\2\xff", "bytes", b"\0\1\2\xff"),
]
SCALAR_COLUMNS = [column(10 + i, f"c{i}", case[0]) for i, case in enumerate(SCALARS)]
SCALAR_ROW = {f"c{i}": case[4] for i, case in enumerate(SCALARS)}


def set_mapping(table, *fields):
    table.metadata["properties"]["schema.name-mapping.default"] = json.dumps(fields)


def mapped(field_id, *names, fields=None):
    return {"field-id": field_id, "names": names, **({"fields": fields} if fields else {})}


def test_renames_reorders_and_a_name_used_again(tmp_path, follow):
    table = HandTable(tmp_path / "t", [K, V, column(3, "note", "string")])
    table.commit(table.parquet(arrow(k=(1, ["a"]), v=(2, [1]), note=(3, ["old"]))))
    index = follow(table)
    index.sync()

    table.set_schema([column(4, "note", "int"), column(2, "k", "long"), column(1, "v", "string")])
    table.save()
    index.key = None
    report = index.sync()
    assert (report["changed"], report["files_scanned"]) == (True, 0)
    table.commit(table.parquet(arrow(note=(4, pa.array([7], pa.int32())), k=(2, [2]), v=(1, ["a"]))))
    index.sync()
    assert index.table("a").column_names == ["note", "k", "v"]
    assert sorted(index.rows("a"), key=str) == [dict(note=7, k=2, v="a"), dict(note=None, k=1, v="a")]


def test_a_dropped_key_column_is_refused(tmp_path, follow):
    table = HandTable(tmp_path / "t")
    table.commit(table.data("a", [1]))
    index = follow(table)
    index.sync()
    table.set_schema([V, column(3, "k", "string")])
    table.save()
    assert '"k"' in index.refuses()


@pytest.mark.parametrize(
    ("old", "new", "stored", "widened", "key"),
    [
        ("int", "long", pa.array([-5], pa.int32()), pa.int64(), "-5"),
        ("float", "double", pa.array([0.25], pa.float32()), pa.float64(), "0.25"),
        ("decimal(5,2)", "decimal(30,2)", pa.array([Decimal("-123.45")]), pa.decimal128(30, 2), "-123.45"),
        ("date", "timestamp", pa.array([dt.date(2024, 2, 29)]), pa.timestamp("us"), "2024-02-29T00:00:00"),
    ],
    ids=["int", "float", "decimal", "date"],
)
def test_a_widened_key_finds_old_and_new_files(tmp_path, follow, old, new, stored, widened, key):
    table = HandTable(tmp_path / "t", [column(1, "k", old), V], version=3)
    table.commit(table.parquet(arrow(k=(1, stored), v=(2, [1]))))
    index = follow(table)
    index.sync()
    table.set_schema([column(1, "k", new), V])
    table.commit(table.parquet(arrow(k=(1, stored.cast(widened)), v=(2, [2]))))
    assert index.values([key]) == [1, 2]
    assert index.table([key])["k"].combine_chunks() == pa.concat_arrays([stored.cast(widened)] * 2)


@pytest.mark.parametrize("role", ["key", "dimension"])
def test_a_date_that_becomes_a_timestamp_keeps_its_spellings(tmp_path, follow, role):
    day = pa.array([dt.date(2024, 1, 1)])
    table = HandTable(tmp_path / "t", [K, V, column(3, "d", "date")], version=3)
    table.commit(table.parquet(arrow(k=(1, ["a"]), v=(2, [1]), d=(3, day))))
    index = follow(table, key="d" if role == "key" else "k")
    options = [] if role == "key" else ["--dimension", "d"]
    index.sync(*options)
    table.set_schema([K, V, column(3, "renamed", "timestamp")])
    index.key = None
    for count in (2, 3):
        later = day.cast(pa.timestamp("us"))
        table.commit(table.parquet(arrow(k=(1, ["a"]), v=(2, [count]), renamed=(3, later))))
        index.sync()
        for typed in ("19723", "2024-01-01", "2024-01-01T00:00:00"):
            rows = index.rows([typed], *(["--dimension", "renamed"] if options else []))
            assert sorted(row["v"] for row in rows) == list(range(1, count + 1))
            assert {row["renamed"] for row in rows} == {dt.datetime(2024, 1, 1)}
    assert not index.sync()["changed"]


@pytest.mark.parametrize(
    ("key", "options", "lookup"),
    [
        ("f", [], ["0.1"]),
        ("k,f", [], ["a||0.1"]),
        ("k", ["--dimension", "f:sorted"], ["0.1", "--dimension", "f"]),
    ],
    ids=["key", "compound", "dimension"],
)
def test_a_promotion_that_would_respell_a_key_is_refused(tmp_path, follow, key, options, lookup):
    table = HandTable(tmp_path / "t", [K, V, column(3, "f", "float")])
    floats = pa.array([0.5, 0.1], pa.float32())
    table.commit(table.parquet(arrow(k=(1, ["a", "a"]), v=(2, [1, 2]), f=(3, floats))))
    index = follow(table, key=key)
    index.sync(*options)
    table.set_schema([K, V, column(3, "f", "double")])
    table.save()
    message = index.refuses()
    assert '"f"' in message and f'"{lookup[0]}"' in message.replace("\x1f", "||") and "new index" in message
    assert [row["v"] for row in index.rows(lookup[:1], *lookup[1:])] == [2]


def test_defaults_of_every_type(tmp_path, follow):
    table = HandTable(tmp_path / "t", version=3)
    table.commit(table.data("a", [1]))
    defaults = [{**c, "initial-default": case[1]} for c, case in zip(SCALAR_COLUMNS, SCALARS, strict=True)]
    others = [column(3, "w", "int", write_default=1), column(4, "u", "unknown")]
    table.set_schema([K, V, *defaults, *others])
    table.commit(table.parquet(arrow(k=(1, ["b"]), c1=(11, pa.array([None], pa.int32())))))
    index = follow(table)
    index.sync()
    rest = dict(w=None, u=None, **SCALAR_ROW)
    assert index.rows("ab") == [dict(k="a", v=1, **rest), dict(rest, k="b", v=None, c1=None)]


def test_partition_values_of_every_type_outrank_defaults(tmp_path, follow):
    spec = [partition_field(1000 + i, 10 + i, "identity", case[3]) for i, case in enumerate(SCALARS)]
    spec[0]["name"] = "région"
    columns = [{**c, "initial-default": 9} if c["type"] == "int" else c for c in SCALAR_COLUMNS]
    table = HandTable(tmp_path / "t", [K, V, *columns], spec=spec, version=3)
    table.commit(
        table.data("a", [1], partition=[case[2] for case in SCALARS], folder="data/c1=77"),
        table.data("b", [2], partition=[None] * len(SCALARS)),
    )
    index = follow(table)
    index.sync()
    assert index.rows("ab") == [dict(k="a", v=1, **SCALAR_ROW), dict(k="b", v=2, **dict.fromkeys(SCALAR_ROW))]


def test_a_key_that_files_lack(tmp_path, follow):
    table = HandTable(tmp_path / "t", [column(1, "k", "string", initial_default="d"), V], version=3)
    old = table.parquet(arrow(v=(2, [1, 2])))
    table.set_spec([partition_field(1000, 1, "identity")])
    moved = table.parquet(arrow(v=(2, [3, 4])), partition=["p"])
    table.set_spec([partition_field(1001, 1, "truncate[1]"), partition_field(1002, 2, "future[3]", "long")])
    table.commit(old, moved, table.parquet(arrow(v=(2, [5])), partition=["p", 0]))
    index = follow(table)
    assert (index.values("d"), index.values("p")) == ([1, 2, 5], [3, 4])


def nested_columns(x, y, *more):
    def point(first):
        return {"type": "struct", "fields": [column(first, x, "long"), column(first + 1, y, "string"), *more]}

    items = {"type": "list", "element-id": 6, "element": {**point(7), "fields": point(7)["fields"][:2]}}
    pairs = {"type": "map", "key-id": 10, "key": "string", "value-id": 11, "value": items["element"].copy()}
    pairs["value"]["fields"] = point(12)["fields"][:2]
    return [K, column(2, "s", point(3)), column(5, "l", items), column(9, "m", pairs)]


def nested_file(field):
    def point(first):
        return pa.struct([field("x", pa.int32(), first), field("y", pa.string(), first + 1)])

    pairs = pa.map_(field("key", pa.string(), 10).with_nullable(False), field("value", point(12), 11))
    kinds = [("k", pa.string(), 1), ("s", point(3), 2), ("l", pa.list_(field("element", point(7), 6)), 5)]
    schema = pa.schema([field(*kind) for kind in [*kinds, ("m", pairs, 9)]])
    return pa.table([["a", "b"], [(1, "s"), None], [[(2, "l")], None], [[("key", (3, "m"))], None]], schema)


NESTED_ROWS = [
    dict(k="a", s=dict(y=1, x="s", z=7), l=[dict(y=2, x="l")], m=[("key", dict(y=3, x="m"))]),
    dict(k="b", s=None, l=None, m=None),
]


def test_nested_fields_bind_by_id(tmp_path, follow):
    table = HandTable(tmp_path / "t", nested_columns("y", "x", column(20, "z", "int", initial_default=7)))
    table.commit(table.parquet(nested_file(with_id)))
    index, by_inner = follow(table), follow(table, key="s.y")
    index.sync()
    by_inner.sync()
    assert index.rows("ab") == NESTED_ROWS
    assert by_inner.rows(["1"]) == NESTED_ROWS[:1]


def test_nested_fields_bind_by_name_mapping(tmp_path, follow):
    def point(first):
        return [mapped(first, "x"), mapped(first + 1, "y")]

    table = HandTable(tmp_path / "t", nested_columns("y", "x", column(20, "z", "int", initial_default=7)))
    set_mapping(
        table,
        mapped(1, "other", "k"),
        mapped(2, "s", fields=point(3)),
        mapped(5, "l", fields=[mapped(6, "element", fields=point(7))]),
        mapped(9, "m", fields=[mapped(10, "key"), mapped(11, "value", fields=point(12))]),
    )
    table.commit(table.parquet(nested_file(lambda name, kind, _: pa.field(name, kind))))
    index = follow(table)
    index.sync()
    assert index.rows("ab") == NESTED_ROWS


def test_files_without_ids_follow_the_name_mapping_as_it_changes(tmp_path, follow):
    table = HandTable(tmp_path / "t")
    file = table.parquet(pa.table({"first": ["a"], "second": ["b"], "v": [1]}))
    table.commit(file, table.data("c", [2]))
    index = follow(table)
    message = index.refuses()
    assert file["file_path"] in message and "name-mapping" in message

    set_mapping(table, mapped(1, "first"), {"names": ["v"]})
    table.save()
    index.sync()
    assert index.rows("abc") == [dict(k="a", v=None), dict(k="c", v=2)]
    set_mapping(table, mapped(1, "second"), mapped(2, "v"))
    table.save()
    index.sync()
    assert index.rows("abc") == [dict(k="b", v=1), dict(k="c", v=2)]
    set_mapping(table, mapped(1, "second", "renamed"), mapped(2, "v"), mapped(3, "added"))
    table.save()
    assert index.sync()["files_scanned"] == 0


@pytest.mark.parametrize("int96", [False, True], ids=["int64", "int96"])
def test_migrated_files_are_read_as_the_tables_types(tmp_path, follow, int96):
    moment = NOON.replace(microsecond=123000)
    cases = [
        ("int", pa.array([-3], pa.int8()), -3),
        ("int", pa.array([65535], pa.uint16()), 65535),
        ("long", pa.array([2**32 - 1], pa.uint32()), 2**32 - 1),
        ("string", pa.array([b"raw"]), "raw"),
        ("binary", pa.array(["text"]), b"text"),
        ("uuid", pa.array([ID.bytes], pa.binary(16)), ID),
        ("time", pa.array([moment.time()], pa.time32("ms")), moment.time()),
        ("timestamp", pa.array([moment], pa.timestamp("ms", "UTC")), moment),
        ("timestamptz", pa.array([moment], pa.timestamp("ns")), moment.replace(tzinfo=UTC)),
        ("timestamp", pa.array([dt.datetime.max], pa.timestamp("us")), dt.datetime.max),
        ("geometry(srid:4326)", pa.array([b"\1\1"]), b"\1\1"),
        ("long", pa.nulls(1), None),
    ]
    table = HandTable(tmp_path / "t", [K, *(column(2 + i, f"c{i}", c[0]) for i, c in enumerate(cases))])
    stored = arrow(k=(1, ["a"]), **{f"c{i}": (2 + i, case[1]) for i, case in enumerate(cases)})
    table.commit(table.parquet(stored, write=dict(use_deprecated_int96_timestamps=int96)))
    index = follow(table)
    index.sync()
    assert index.rows("a") == [dict(k="a", **{f"c{i}": case[2] for i, case in enumerate(cases)})]


def test_a_file_of_the_wrong_type_is_named(tmp_path, follow):
    table = HandTable(tmp_path / "t")
    file = table.data("a", ["text"])
    table.commit(file)
    message = follow(table).refuses()
    assert file["file_path"] in message and '"v"' in message


def test_an_unreadable_type_is_refused_until_it_is_dropped(tmp_path, follow):
    table = HandTable(tmp_path / "t", [K, V, column(3, "doc", "hologram")], version=3)
    table.commit(table.data("a", [1]))
    index = follow(table)
    assert 'column "doc": the type "hologram" is not supported' in index.refuses()
    table.set_schema([K, V])
    table.save()
    assert index.values() == [1]


def map_names(table, **ids):
    mapping = [{"field-id": number, "names": [name]} for name, number in ids.items()]
    table.metadata["properties"]["schema.name-mapping.default"] = json.dumps(mapping)


def test_a_partition_value_outranks_the_name_mapping(tmp_path, follow):
    columns = [column(1, "k", "string"), column(2, "v", "long"), column(3, "p", "string")]
    table = HandTable(tmp_path / "t", columns, spec=[partition_field(1000, 3, "identity")])
    map_names(table, k=1, v=2, p=3)
    table.commit(table.parquet(pa.table({"k": ["a", "a"], "v": [1, 2], "p": ["old"] * 2}), partition=["x"]))
    index, by_partition = follow(table), follow(table, key="p")
    assert index.values() == by_partition.values("x") == [1, 2]
    assert [row["p"] for row in index.rows("a")] == ["x", "x"]
    map_names(table, k=1, v=2, p=3, later=4)
    table.commit(table.equality(arrow(v=(2, [1]), p=(3, ["x"])), [2, 3], partition=["x"]))
    assert index.sync()["files_scanned"] == 0
    assert index.values() == [2]


def test_equality_deletes_reach_a_mapped_file_with_stray_inner_ids(tmp_path, follow):
    table = HandTable(tmp_path / "t")
    map_names(table, k=1, v=2)
    stray = pa.array([[], []], pa.list_(with_id("element", pa.int32(), 9)))
    table.commit(table.parquet(pa.table({"k": ["a", "a"], "v": [1, 2], "stray": stray})))
    table.commit(table.equality(arrow(v=(2, [1])), [2]))
    assert follow(table).values() == [2]
