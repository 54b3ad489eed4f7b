"""URIs, listings, uploads and refusals that are Azure's own, against its strict mock."""

import random

import pytest

from support.blobs import ACCOUNT, HOST, make_sas
from support.buckets import error
from support.delta import HandTable
from support.remote_lake import day_table, parquet_bytes, rows_of
from support.store_shell import fails
from support.upkeep import destroyed

LARGE = random.Random(1).randbytes(1 << 20) * 21 + b"tail"


def test_every_spelling_of_a_blob(azure, cli):
    azure.add("d/k", parquet_bytes(day_table(0, 5)))
    blob_host = HOST.replace(".dfs.", ".blob.")
    for root in [
        *(f"{scheme}://lake@{HOST}" for scheme in ("abfss", "abfs", "az", "ABFSS")),
        *(f"{scheme}://lake@{blob_host}" for scheme in ("wasbs", "wasb")),
        *(f"{scheme}://lake" for scheme in ("az", "abfs", "azure")),
        *(f"abfss://lake@{HOST.upper()}", f"abfss://lake@{ACCOUNT}", f"az://{blob_host}/lake"),
    ]:
        assert len(cli("cat", f"{root}/d/k/", "--format", "jsonl", env=azure.env()).stdout.splitlines()) == 5


@pytest.mark.parametrize(
    ("uri", "words"),
    [
        ("az:///k", "names no container"),
        (f"abfss://@{HOST}/k", "names no container"),
        (f"az://{HOST}", "names no container"),
        ("abfss://lake@/k", "account's host"),
        ("abfss://lake@example.invalid/k", "account's host"),
        (f"abfss://lake:hunter2@{HOST}/k", "container's name"),
        ("az://lake/k?sv=2024-01-01&sig=hunter2", "AZURE_STORAGE_SAS_TOKEN"),
        ("az://lake", "is a container"),
        ("az://lake/x/../y", "segment"),
    ],
)
def test_bad_uris(azure, cli, uri, words):
    message = cli("cat", uri, env=azure.env(), status=None).stderr
    assert words in message and "hunter2" not in message and not azure.log


def test_keys_are_used_verbatim(azure, shell):
    keys = ["a b+c", "k=a+b%2Fc/f", "é/日本", "x//y", "..x/y...z", "q?a=1&b#c", "<&>'\"", "~$*(),;@:[]"]
    store, folder = shell(azure.env()), f"{azure.uri}/d+ i=r&"
    azure.page_size = 2
    azure.add("d+ i=r&-other", b"")
    for key in keys:
        store.put(f"{folder}/{key}", key.encode())
        assert azure.objects[f"d+ i=r&/{key}"].data == store.get(f"{folder}/{key}") == key.encode()
    assert store.list(folder) == {key: store.stat(f"{folder}/{key}") for key in keys}


@pytest.mark.parametrize("marker", [{"x-ms-resource-type": "directory"}, {"x-ms-meta-hdi_isfolder": "true"}])
def test_a_directory_is_no_file(azure, cli, tmp_path, marker):
    azure.hierarchical, azure.page_size = "x-ms-resource-type" in marker, 1
    for name in ("t.parquet", "t.parquet/old.parquet", "t.parquet/sub"):
        azure.add(name, b"", marker)
    azure.add("t.parquet/sub/0.parquet", parquet_bytes(day_table(0)))
    where = ("--index", tmp_path / "idx")
    report = cli.json(
        "index", "--data", f"{azure.uri}/t.parquet", "--key-column", "k", *where, env=azure.env()
    )
    assert report["files_scanned"] == 1
    assert cli.json("query", "user7", *where, env=azure.env())["rows"] == rows_of("user7", [0])


def test_a_block_upload_survives_faults(azure, shell):
    store, uri = shell(azure.env()), f"{azure.uri}/big"
    azure.fault(error(503, "ServerBusy"))
    azure.fault(error(400, "Md5Mismatch"))
    azure.fault(
        lambda _, answer: answer().but(cut=0), when=lambda request: request.query["comp"] == "blocklist"
    )
    assert store.upload(uri, LARGE) == store.stat(uri) == store.list(azure.uri)["big"]
    assert azure.objects["big"].data == LARGE


def test_two_uploads_of_one_blob_never_mix(azure, shell):
    uri, theirs = f"{azure.uri}/big", shell(azure.env())

    def overtake(request, answer):
        theirs.upload(uri, LARGE[::-1], commit=False)
        return answer()

    azure.fault(overtake, when=lambda request: request.query["comp"] == "blocklist")
    shell(azure.env()).upload(uri, LARGE)
    assert azure.objects["big"].data == LARGE


def test_checksums_are_verified(azure, shell):
    store, uri = shell(azure.env(), NEEDLE_STORE_MAX_ATTEMPTS=1), f"{azure.uri}/k"
    store.put(uri, b"123456789")
    assert store.get(uri) == store.read(uri, (0, 9))
    azure.objects["k"].data = b"123456780"
    for call in (store.get, lambda uri: store.read(uri, (0, 9))):
        with fails("unavailable", "checksum"):
            call(uri)


@pytest.mark.parametrize(("status", "code"), [(409, "BlobImmutableDueToPolicy"), (412, "LeaseIdMissing")])
def test_a_protected_blob_is_no_conflict(azure, shell, status, code):
    azure.fault(error(status, code))
    with fails("io_error", code):
        shell(azure.env()).put(f"{azure.uri}/k", b"", "if_absent")
    assert len(azure.log) == 1


def test_a_wrong_clock_is_corrected(azure, shell):
    azure.clock_offset = 86400
    assert shell(azure.env()).get(azure.add("k", b"data")) == b"data"


def test_a_delta_table_on_adls_whose_log_spells_other_schemes(azure, cli, tmp_path):
    table = HandTable(tmp_path / "t")
    roots = ["", f"abfs://lake@{HOST}/t/", f"wasbs://lake@{ACCOUNT}.blob.core.windows.net/t/"]
    for value, root in enumerate(roots):
        action = table.write({"k": ["a"], "v": [value]}, f"sub/{value}.parquet")
        action["add"]["path"] = root + action["add"]["path"]
        table.commit(action)
    azure.hierarchical, where = True, ("--index", f"{azure.uri}/idx")
    cli("index", "--data", azure.add_folder(table.folder, "t"), "--key-column", "k", *where, env=azure.env())
    assert sorted(row["v"] for row in cli.json("query", "a", *where, env=azure.env())["rows"]) == [0, 1, 2]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, {"versioning": "off", "soft_delete": "off"}),
        ({"versioning": True}, {"versioning": "enabled", "soft_delete": "off"}),
        (
            {"hierarchical": True, "soft_delete_days": 7},
            {"versioning": "off", "soft_delete": "enabled", "soft_delete_seconds": 604800},
        ),
    ],
)
def test_a_receipt_says_what_the_account_keeps(azure, tmp_path, monkeypatch, settings, expected):
    vars(azure).update(settings)
    assert destroyed(tmp_path, monkeypatch, azure.env(), azure.uri)["bucket"] == expected


def test_soft_deletion_is_told_though_versions_are_not(azure, tmp_path, monkeypatch):
    azure.fault(
        error(400, "Refused"), times=99, when=lambda request: request.query.get("include") == "versions"
    )
    bucket = destroyed(tmp_path, monkeypatch, azure.env(), azure.uri)["bucket"]
    assert (bucket["versioning"], bucket["soft_delete"]) == ("unknown", "off")
    assert "Refused" in bucket["unknown_because"]


def test_soft_deletion_is_unknown_with_a_containers_sas(azure, tmp_path, monkeypatch):
    azure.signatures = [make_sas()]
    receipt = destroyed(
        tmp_path, monkeypatch, azure.env(AZURE_STORAGE_SAS_TOKEN=azure.signatures[0]), azure.uri
    )
    assert receipt["bucket"]["soft_delete"] == "unknown"
    assert "account's properties" in receipt["bucket"]["unknown_because"]
    assert any("soft deletion" in warning for warning in receipt["warnings"])


def test_every_allocation_may_fail(azure, shell):
    uri = azure.add("d/k", b"0123456789")
    azure.add("d/l", b"")
    azure.page_size = 1
    store = shell(azure.env())
    store.prefix = ["starve"]
    assert store.get(uri) == b"0123456789"
    assert len(store.list(f"{azure.uri}/d")) == 2
    assert store.upload(uri, b"new") == store.stat(uri)
