"""The Python module for Iceberg tables."""

import gc
import pickle

import pytest

import needle
from support.iceberg_by_hand import HandTable


def test_index_and_follow(tmp_path):
    table = HandTable(tmp_path / "t")
    file = table.data("aab", [1, 2, 3])
    first = table.commit(file)
    assert needle.index_iceberg(table.folder, tmp_path / "index", key_column="k")["files_scanned"] == 1
    with needle.open(tmp_path / "index") as index:
        table.commit(table.positions((file, [0])))
        needle.index_iceberg(table.folder, tmp_path / "index")
        index.refresh()
        assert index.lookup("a").to_pylist() == [dict(k="a", v=2)]
        report = needle.index_iceberg(
            needle.IcebergTable(table.folder, snapshot_id=first), tmp_path / "index"
        )
        index.refresh()
        assert (report["as_of"]["snapshot_id"], index.lookup("a").num_rows) == (first, 2)


def test_errors(tmp_path):
    with pytest.raises(needle.UnsupportedError, match="unsupported catalog"):
        needle.index_iceberg(needle.IcebergTable(catalog="hive"), tmp_path, key_column="k")
    with pytest.raises(needle.BadRequestError, match="only one"):
        needle.index_iceberg(needle.IcebergTable(tmp_path, tag="a", branch="b"), tmp_path, key_column="k")
    with pytest.raises(needle.BadRequestError, match="only a REST catalog"):
        needle.IcebergStore(needle.IcebergTable(tmp_path))
    assert "hidden" not in repr(needle.IcebergTable(token="hidden", credential="hidden"))


def test_a_reader_with_only_the_catalogs_credentials(rest_catalog, tmp_path):
    table = rest_catalog.table = HandTable(tmp_path / "t", prefix="s3://bucket")
    table.commit(table.data("a", [1]))
    keys = {"s3.access-key-id": "vended", "s3.secret-access-key": "secret"}
    rest_catalog.result = {"config": {"s3.endpoint": rest_catalog.uri, **keys}}
    named = needle.IcebergTable(rest_uri=rest_catalog.uri, namespace=["a.b"], name="t")
    needle.index_iceberg(named, tmp_path / "index", key_column="k")
    assert rest_catalog.requests[-1].path == "/v1/namespaces/a.b/tables/t"

    index = needle.open(tmp_path / "index", store=pickle.loads(pickle.dumps(needle.IcebergStore(named))))
    gc.collect()
    rest_catalog.object_requests.clear()
    assert index.lookup("a").to_pylist() == [dict(k="a", v=1)]
    assert "Credential=vended/" in rest_catalog.object_requests[-1].headers["Authorization"]
