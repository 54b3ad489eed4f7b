"""Expressions and lists among the keys of a table, whose columns are followed by their ids."""

import pyarrow as pa
import pytest

import needle
from support.iceberg_by_hand import HandTable, arrow, column, with_id
from support.people import numbers

TAGS = {"type": "list", "element-id": 9, "element": "string", "element-required": False}


def schema(email="email", props="props", amount="int"):
    names = [("n", "long"), (email, "string"), (props, "string"), ("amount", amount), ("tags", TAGS)]
    return [column(i + 1, name, kind) for i, (name, kind) in enumerate(names)]


def test_expressions_follow_renamed_and_widened_columns(tmp_path):
    table, root = HandTable(tmp_path / "t", schema()), tmp_path / "idx"
    tags = pa.array([["x", "y"], ["y"]], pa.list_(with_id("element", pa.string(), 9)))
    rows = arrow(
        n=(1, [0, 1]),
        email=(2, ["Ann", "bob"]),
        props=(3, ['{"plan": "pro"}', "{}"]),
        amount=(4, pa.array([1, 5000], pa.int32())),
        tags=(5, tags),
    )
    table.commit(table.parquet(rows))
    needle.build_index(tmp_path / "t", root, key_column="lower(email) AS k", dimensions=["props.plan"])
    needle.build_index(None, root, dimensions=["tags", "TRY(amount * 1000000) AS big"])

    table.set_schema(schema("mail", "extra"))
    table.save()
    assert needle.build_index(None, root)["files_scanned"] == 0
    table.set_schema(schema("mail", "extra", "long"))
    table.save()
    assert needle.build_index(None, root)["files_scanned"] == 1
    with needle.open(root) as index:
        assert numbers(index.lookup("ann")) == numbers(index.lookup("pro", dimension="extra.plan")) == [0]
        assert numbers(index.lookup("y", dimension="tags")) == [0, 1]
        assert numbers(index.lookup(5_000_000_000, dimension="big")) == [1]

    table.set_schema([field for field in schema() if field["name"] != "email"])
    table.save()
    with pytest.raises(needle.BadRequestError, match='"email" has been dropped'):
        needle.build_index(None, root)
