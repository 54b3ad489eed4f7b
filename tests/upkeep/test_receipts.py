"""What a receipt says besides its state: that no row matched, and what a bucket may keep."""

import pytest

from support.upkeep import create_events, destroyed, events


def test_an_erasure_that_matched_no_row_says_so(cli, site, managed):
    create_events(managed)
    managed.commit("events", events(("a", "ann", 0, 1)))
    erase = ("erase", "--lake", site.location, "--table", "events", "--namespace", "a", "--key")
    assert "matched no row" in cli(*erase, "Ann").stdout
    missed = managed.erase("events", namespace="b")
    managed.gc(grace=0)
    assert "matched no row" in managed.receipt(missed["id"])["warnings"][0]
    receipt = cli.json(*erase, "ann")
    assert ["Postgres" in warning for warning in receipt["warnings"]] == [True] * bool(site.postgres)
    assert "bucket" not in receipt


@pytest.mark.services
@pytest.mark.parametrize("status", [None, "Enabled", "Suspended"])
def test_a_receipt_names_the_versioning_of_a_real_bucket(cli, minio, tmp_path, monkeypatch, status):
    bucket = minio.bucket()
    if status:
        minio.client.put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": status})
    receipt = destroyed(tmp_path, monkeypatch, minio.env(), f"s3://{bucket}")
    assert receipt["bucket"] == {"versioning": (status or "off").lower()}
    shown = cli("erase", "--lake", tmp_path / "lake", "--status", receipt["id"]).stdout
    assert ("noncurrent versions" in shown) == bool(status)
    versions = minio.client.list_object_versions(Bucket=bucket)["Versions"]
    assert any(not version["IsLatest"] for version in versions) == (status == "Enabled")


def test_a_bucket_that_does_not_tell_is_unknown(s3, tmp_path, monkeypatch):
    s3.may_read_settings = False
    receipt = destroyed(tmp_path, monkeypatch, s3.env(), s3.uri)
    assert receipt["bucket"]["versioning"] == "unknown"
    assert "AccessDenied" in receipt["bucket"]["unknown_because"]
    assert "could not tell whether the bucket has versioning" in receipt["warnings"][0]


@pytest.mark.parametrize(
    ("seconds", "soft_delete"),
    [(604800, {"soft_delete": "enabled", "soft_delete_seconds": 604800}), (0, {"soft_delete": "off"})],
)
def test_gcs_tells_its_soft_delete_policy_to_a_token(gcs, tmp_path, monkeypatch, seconds, soft_delete):
    gcs.soft_delete_seconds = seconds
    env = {"NEEDLE_GCS_ENDPOINT": gcs.endpoint, "NEEDLE_GCS_TOKEN": gcs.bearer_token}
    receipt = destroyed(tmp_path, monkeypatch, env, gcs.uri)
    assert receipt["bucket"] == {"versioning": "off", **soft_delete}
    assert ["soft deletion" in warning for warning in receipt["warnings"]] == [True] * bool(seconds)


def test_soft_deletion_is_unknown_with_an_hmac_key(gcs, tmp_path, monkeypatch):
    gcs.versioning = "Enabled"
    receipt = destroyed(tmp_path, monkeypatch, gcs.env(REGION="auto"), gcs.uri)
    assert (receipt["bucket"]["versioning"], receipt["bucket"]["soft_delete"]) == ("enabled", "unknown")
    assert "7 days" in receipt["warnings"][1]
