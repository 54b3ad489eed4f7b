"""What only S3 has, on a real MinIO. test_remote_servers.py runs the rest there."""

import os
import random
import subprocess
import sys

import pytest

from support.paths import SOURCE_DIR
from support.store_shell import fails

pytestmark = pytest.mark.services


def test_objects_agree_with_boto3(minio, shell):
    store, bucket = shell(minio.env()), minio.bucket()
    keys = ["a b+c", "k=a+b%2Fc/f", "é/日本", "q?a=1&b#c", "<&>'\"", "~$*(),;@:[]"]
    for key in keys:
        store.put(f"s3://{bucket}/{key}", key.encode())
        assert minio.client.get_object(Bucket=bucket, Key=key)["Body"].read() == key.encode()
    assert store.list(f"s3://{bucket}") == {key: store.stat(f"s3://{bucket}/{key}") for key in keys}
    data = random.Random(5).randbytes(1 << 20) * 23
    assert store.upload(f"s3://{bucket}/big", data) == store.stat(f"s3://{bucket}/big")
    assert minio.client.get_object(Bucket=bucket, Key="big")["Body"].read() == data
    store.upload(f"s3://{bucket}/abandoned", data, commit=False)
    assert "Uploads" not in minio.client.list_multipart_uploads(Bucket=bucket, Prefix="abandoned")

    minio.client.upload_file(str(store.file), bucket, "big")
    with fails("stale_file_identity"):
        store.read(f"s3://{bucket}/big", (5, 5))
    assert store.get(f"s3://{bucket}/big") == data
    for algorithm in ("CRC32", "SHA1", "SHA256"):
        minio.client.put_object(Bucket=bucket, Key="sum", Body=data[:999], ChecksumAlgorithm=algorithm)
        assert store.get(f"s3://{bucket}/sum") == store.read(f"s3://{bucket}/sum", (0, 999)) == data[:999]


def test_wrong_settings(minio, shell):
    bucket = minio.bucket()
    assert shell(minio.env(), NEEDLE_S3_REGION="eu-north-1").list(f"s3://{bucket}") == {}
    assert shell(minio.env(), NEEDLE_OBJECT_STORE="gcs").list(f"gs://{bucket}") == {}
    with fails("store_access_denied", "secret key"):
        shell(minio.env(), NEEDLE_S3_SECRET_KEY="wrong").stat(f"s3://{bucket}/k")
    with fails("io_error", "no such bucket"):
        shell(minio.env()).get("s3://absent/k")


@pytest.mark.unsanitized
def test_the_stress_example():
    env = dict(os.environ, FILES="40", FAT_ROWS="50000", QUERIES="30", PYTHON=sys.executable)
    done = subprocess.run([SOURCE_DIR / "examples/minio_stress.sh"], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("p99") == 4
