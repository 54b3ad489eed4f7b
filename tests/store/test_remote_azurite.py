"""What only Azure has, on a real Azurite. test_remote_servers.py runs the rest there."""

import io
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.blobs import ACCOUNT, ACCOUNT_KEY, HOST, connection_string, make_sas
from support.store_shell import fails
from support.upkeep import create_events, events

pytestmark = pytest.mark.services


def test_objects_agree_with_the_sdk(azurite, shell):
    store, name = shell(azurite.env()), azurite.bucket()
    uri, container = azurite.uri(name), azurite.client.get_container_client(name)
    keys = ["a b+c", "k=a+b%2Fc/f", "é/日本", "q?a=1&b#c", "<&>'\"", "~$*(),;@:[]"]
    for key in keys:
        store.put(f"{uri}/{key}", key.encode())
        assert container.download_blob(key).readall() == key.encode()
    container.upload_blob("é", b"", metadata={"hdi_isfolder": "true"})
    assert store.list(uri) == {key: store.stat(f"{uri}/{key}") for key in keys}
    assert list(store.list(f"{uri}/k=a+b%2Fc")) == ["f"]

    data = random.Random(5).randbytes(1 << 20) * 23
    assert store.upload(f"{uri}/big", data) == store.stat(f"{uri}/big")
    store.upload(f"{uri}/big", data[::-1], commit=False)
    assert container.download_blob("big").readall() == data
    container.upload_blob("big", b"other bytes", overwrite=True)
    with fails("stale_file_identity"):
        store.read(f"{uri}/big", (5, 5))

    container.get_blob_client("big").create_snapshot()
    store("remove", f"{uri}/big")
    assert not list(container.list_blobs("big", include=["snapshots"]))
    assert store.upload(f"{uri}/empty", b"") == store.stat(f"{uri}/empty")
    for call in (store.stat, store.get, store.list):
        with fails("io_error", "no such container"):
            call(f"{azurite.uri('absent')}/k")


def test_a_sas_that_the_sdk_made(azurite, shell):
    name = azurite.bucket()
    uri = f"az://{name}/k"

    def store_with(sas):
        text = connection_string(f"{azurite.endpoint}/{ACCOUNT}", f"SharedAccessSignature={sas}")
        return shell(AZURE_STORAGE_CONNECTION_STRING=text)

    store = store_with(make_sas(name))
    store.put(uri, b"data", "if_absent")
    assert store.list(f"az://{name}") == {"k": store.stat(uri)} and store.read(uri, (1, 2)) == b"at"
    for sas, words in [
        (make_sas(name, hours=-1), "expired at"),
        (make_sas(name, "rl"), "lacks permission"),
        (make_sas("other"), "for this container"),
    ]:
        with fails("store_access_denied", "AZURE_STORAGE_CONNECTION_STRING", words) as caught:
            store_with(sas).put(uri, b"")
        assert sas.partition("sig=")[2][:10] not in caught.value.message


def test_the_emulators_own_account_and_a_wrong_key(azurite, shell):
    text = f"UseDevelopmentStorage=true;DevelopmentStorageProxyUri={azurite.endpoint}"
    with fails("io_error", "no such container"):  # so the key was right
        shell(AZURE_STORAGE_CONNECTION_STRING=text).get("az://absent/k")
    text = connection_string(f"{azurite.endpoint}/{ACCOUNT}", "AccountKey=d3Jvbmc=")
    with fails("store_access_denied", "account key from AZURE_STORAGE_CONNECTION_STRING"):
        shell(AZURE_STORAGE_CONNECTION_STRING=text).stat(f"az://{azurite.bucket()}/k")


def test_the_life_of_a_managed_lake(azurite, tmp_path):
    from azure.storage.blob import RetentionPolicy

    import needle

    name = azurite.bucket()
    container = azurite.client.get_container_client(name)
    azurite.client.set_service_properties(delete_retention_policy=RetentionPolicy(True, 3))
    store = needle.Store(
        azure=needle.Azure(connection_string=azurite.env()["AZURE_STORAGE_CONNECTION_STRING"])
    )

    def stored_rows():
        files = [name for name in container.list_blob_names() if name.endswith(".parquet")]
        return [pq.read_table(io.BytesIO(container.download_blob(name).readall())).num_rows for name in files]

    needle.init_lake(tmp_path / "lake", f"abfs://{name}@{HOST}/data", store=store)
    with needle.open_lake(tmp_path / "lake", store=store) as lake:
        create_events(lake)
        for n in range(3):
            lake.commit("events", events(("a", "ann", 0, 2 * n), ("a", "bob", 0, 2 * n + 1)))
        assert sum(stored_rows()) == 6
        erasure = lake.erase("events", namespace="a", key="ann")
        lake.compact()
        lake.gc(grace=0)
        assert sum(stored_rows()) == 3
        assert pa.table(lake.lookup("bob", table="events", namespace="a")).num_rows == 3
        receipt = lake.receipt(erasure["id"])
    assert receipt["state"] == "destroyed"
    assert receipt["bucket"] == {
        "versioning": "off",
        "soft_delete": "enabled",
        "soft_delete_seconds": 3 * 86400,
    }


def test_a_delta_table_that_delta_rs_wrote_there(azurite, cli, tmp_path):
    from deltalake import DeltaTable, write_deltalake

    uri = f"{azurite.uri(azurite.bucket())}/t"
    options = {"account_key": ACCOUNT_KEY, "endpoint": f"{azurite.endpoint}/{ACCOUNT}", "allow_http": "true"}
    rows = pa.table({"k": ["a", "a", "b"], "v": [1, 2, 3], "p": ["x y", "z/=", "x y"]})
    write_deltalake(uri, rows, partition_by="p", storage_options=options)
    where = ("--index", f"{uri}-index")
    cli("index", "--data", uri, "--key-column", "k", *where, env=azurite.env())
    DeltaTable(uri, storage_options=options).delete("v = 1")
    cli("index", *where, env=azurite.env())
    assert cli.json("query", "a", *where, env=azurite.env())["rows"] == [{"k": "a", "v": 2, "p": "z/="}]
