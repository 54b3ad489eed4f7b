"""Tables on Azure, and the credentials that a REST catalog vends for them."""

import pytest

from support.blobs import ACCOUNT, ACCOUNT_KEY, HOST, make_sas
from support.iceberg_by_hand import HandTable

BLOB_HOST = HOST.replace(".dfs.", ".blob.")


def table_in(azure, tmp_path, root=f"abfss://lake@{HOST}"):
    """Its rows are 1 and 2."""
    table = HandTable(tmp_path / "t", prefix=root, version=3)
    odd, plain = table.data("ab", [0, 1], folder="data/k=a+b%2Fc"), table.data("ab", [2, 3], folder="other")
    table.commit(odd, plain, table.positions((odd, [0])), *table.vectors((plain, [1])))
    azure.hierarchical = True
    azure.add_folder(table.folder, str(table.folder)[1:])
    return table


@pytest.mark.parametrize("root", [f"abfs://lake@{HOST}", f"wasbs://lake@{BLOB_HOST}"])
def test_a_hadoop_table(azure, follow, tmp_path, root):
    table = table_in(azure, tmp_path, root)
    assert follow(["--table", f"az://lake{table.folder}"], env=azure.env()).values() == [1, 2]


@pytest.mark.parametrize("where", ["config", "storage-credentials"])
@pytest.mark.parametrize(
    ("name", "root"),
    [
        (f"adls.sas-token.{HOST}", f"abfss://lake@{HOST}"),
        (f"adls.sas-token.{BLOB_HOST}", f"wasbs://lake@{BLOB_HOST}"),
        (f"adls.sas-token.{ACCOUNT}", f"abfs://lake@{HOST}"),
        ("adls.sas-token", f"abfss://lake@{HOST}"),
        ("adls.token", f"abfss://lake@{HOST}"),
        ("adls.auth.shared-key.account.key", f"abfss://lake@{HOST}"),
    ],
)
def test_vended_credentials(azure, rest_catalog, follow, tmp_path, name, root, where):
    rest_catalog.table, azure.signatures, azure.tokens = (
        table_in(azure, tmp_path, root),
        [make_sas()],
        {"entra.token"},
    )
    secret = {"adls.token": "entra.token", "adls.auth.shared-key.account.key": ACCOUNT_KEY}.get(
        name, azure.signatures[0]
    )
    config = {
        name: secret,
        "adls.auth.shared-key.account.name": ACCOUNT,
        "adls.sas-token.other.dfs.core.windows.net": "sig=other",
        f"adls.connection-string.{HOST}": azure.endpoint,
    }
    rest_catalog.result = {where: config if where == "config" else [{"prefix": root, "config": config}]}
    unrelated = {"AZURE_STORAGE_SAS_TOKEN": "sig=unused", "https_proxy": azure.endpoint}
    follow(rest_catalog.where(), env=unrelated).sync()
    index = follow(rest_catalog.where(), env=azure.env())
    assert index.values() == [1, 2]
    assert not any(secret.encode() in path.read_bytes() for path in index.root.rglob("*") if path.is_file())


def test_a_sas_is_renewed_when_the_store_refuses_it(azure, rest_catalog, follow, tmp_path):
    def vend():
        azure.signatures = [make_sas(hours=len(rest_catalog.requests))]
        return {"config": {f"adls.sas-token.{HOST}": azure.signatures[0]}}

    rest_catalog.table, rest_catalog.result = table_in(azure, tmp_path), vend
    azure.fault(
        lambda _, answer: azure.signatures.clear() or answer(), when=lambda r: r.path.endswith(".parquet")
    )
    follow(rest_catalog.where(), env=azure.env()).sync()
    assert len({request.query["sig"] for request in azure.log}) > 1


def test_a_vended_sas_serves_neither_another_account_nor_the_index(
    azure, rest_catalog, follow, cli, tmp_path
):
    table = rest_catalog.table = table_in(azure, tmp_path)
    azure.signatures, other = [make_sas()], "abfss://lake@other.dfs.core.windows.net/"
    config = {"adls.sas-token": azure.signatures[0]}
    rest_catalog.result = {"config": config, "storage-credentials": [{"prefix": other, "config": {}}]}
    where = [*rest_catalog.where(), "--key-column", "k"]
    cli("iceberg-index", *where, "--index", f"{azure.uri}/idx", env=azure.env())
    assert all(("sig" in request.query) != ("idx" in request.target) for request in azure.log)

    table.commit(table.data("a", [9], file_path=f"{other}f.parquet"))
    azure.add_folder(table.folder, str(table.folder)[1:])
    assert "no credentials found" in follow(rest_catalog.where(), env=azure.env()).refuses()
