"""The Delta project's golden tables give the rows that come with them."""

import json
import tarfile

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from support.delta import TableFollower, field, lines, row_counts
from support.paths import SHARED_DIR

ARCHIVE = SHARED_DIR / "delta-tables" / "tables.tar.gz"
KEYS_A_TABLE = 3


def table_names():
    if not ARCHIVE.exists():
        return [pytest.param("", marks=pytest.mark.skip(reason=f"the golden tables are not in {ARCHIVE}"))]
    with tarfile.open(ARCHIVE) as archive:
        return sorted({name.removeprefix("./").split("/")[0] for name in archive.getnames()} - {"."})


@pytest.fixture(scope="module")
def golden(tmp_path_factory):
    folder = tmp_path_factory.mktemp("golden")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder)
    return folder


def give_a_key(table):
    """Adds a partition column to a table that has only nested columns."""
    for entry in (table / "_delta_log").glob("*.json"):
        actions = [json.loads(line) for line in entry.read_text().splitlines()]
        for action in actions:
            if "add" in action:
                action["add"]["partitionValues"]["key"] = "x"
            if metadata := action.get("metaData"):
                schema = json.loads(metadata["schemaString"])
                schema["fields"].append(field("key", "string"))
                metadata.update(schemaString=json.dumps(schema), partitionColumns=["key"])
        entry.write_text(lines(actions))


def key_columns(rows):
    """Those with the fewest nulls, since no lookup finds a null."""
    usable = [f.name for f in rows.schema if not (pa.types.is_nested(f.type) or pa.types.is_binary(f.type))]
    return sorted(usable, key=lambda name: rows[name].null_count)[:KEYS_A_TABLE]


@pytest.mark.parametrize("name", table_names())
def test_a_golden_table(cli, golden, tmp_path, name):
    table = golden / name / "delta"
    files = sorted((golden / name / "expected").glob("*.parquet"))
    expected = pa.concat_tables(pq.read_table(file, coerce_int96_timestamp_unit="us") for file in files)
    if name == "data-reader-partition-values":
        # Its log gives these times without a zone. Needle takes them as UTC, as Delta's Rust kernel does.
        # The expected rows have the zone of their writer's machine, which the table does not record.
        local = pc.local_timestamp(expected["as_timestamp"].cast(pa.timestamp("us", "America/Los_Angeles")))
        expected = expected.set_column(expected.column_names.index("as_timestamp"), "as_timestamp", local)
    if not key_columns(expected):
        give_a_key(table)
        expected = expected.append_column("key", pa.repeat("x", expected.num_rows))
    for key in key_columns(expected):
        index = TableFollower(cli, tmp_path / key, table, key=key)
        assert index.sync()["num_rows"] == expected.num_rows
        wanted = expected.filter(expected[key].is_valid())
        ours = index.table(wanted[key].unique().cast(pa.string()).to_pylist() or ["0"])
        assert ours.column_names == wanted.column_names
        assert row_counts(ours) == row_counts(wanted), key
