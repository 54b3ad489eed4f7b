"""A real MinIO server on loopback. tests/services/minio.sh installs it."""

import contextlib
import http.client
import os
import secrets
import socket
import subprocess
import time
import uuid
from pathlib import Path

import pytest

ACCESS_KEY = "needle-test"
SECRET_KEY = "needle-test-secret/+0"
REGION = "us-east-1"


def free_port():
    """One that stays free while its server starts or restarts: the kernel hands out only higher ones, and
    other test processes see the claim, which lasts as long as this one."""
    for _ in range(100):
        port = 10_000 + secrets.randbelow(20_000)
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as claim, socket.socket() as probe:
            claim.bind(f"\0needle-tests-port-{port}")
            probe.bind(("127.0.0.1", port))
            claim.detach()
            return port
    raise RuntimeError("no loopback port is free")


class Minio:
    access_key = ACCESS_KEY
    secret_key = SECRET_KEY
    region = REGION

    def __init__(self, port):
        import boto3
        from botocore.config import Config

        self.port = port
        self.endpoint = f"http://127.0.0.1:{port}"
        self.client = boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            region_name=REGION,
            aws_access_key_id=ACCESS_KEY,
            aws_secret_access_key=SECRET_KEY,
            config=Config(proxies={}, s3={"addressing_style": "path"}),
        )

    def env(self, endpoint=None):
        """The variables that lead Needle to this server, or to a proxy in front of it."""
        return {
            "NEEDLE_S3_ENDPOINT": endpoint or self.endpoint,
            "NEEDLE_S3_REGION": REGION,
            "NEEDLE_S3_ACCESS_KEY": ACCESS_KEY,
            "NEEDLE_S3_SECRET_KEY": SECRET_KEY,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def bucket(self):
        """Makes a new, empty bucket and returns its name."""
        name = f"b-{uuid.uuid4().hex[:12]}"
        self.client.create_bucket(Bucket=name)
        return name

    def uri(self, bucket):
        return f"s3://{bucket}"

    def upload(self, folder, bucket, prefix):
        """Copies a folder's files below a prefix, and returns its URI."""
        for path in sorted(Path(folder).rglob("*")):
            if path.is_file():
                key = f"{prefix}/{path.relative_to(folder)}"
                self.client.upload_file(str(path), bucket, key)
        return f"{self.uri(bucket)}/{prefix}"


def _is_ready(port):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as link:
        try:
            link.request("GET", "/minio/health/cluster")
            return link.getresponse().status == 200
        except OSError:
            return False


@contextlib.contextmanager
def minio_server(folder):
    """Runs a server that keeps its objects in `folder`."""
    tools = Path(os.environ.get("NEEDLE_TEST_TOOLS", Path.home() / ".cache/needle-tests"))
    program = tools / "minio/bin/minio"
    if not program.exists():
        raise RuntimeError("MinIO is not installed: run tests/services/minio.sh")
    folder, port = Path(folder), free_port()
    env = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": ACCESS_KEY,
        "MINIO_ROOT_PASSWORD": SECRET_KEY,
        "MINIO_SITE_REGION": REGION,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_API_REQUESTS_MAX": "10000",
    }
    command = [program, "server", "--quiet", "--address", f"127.0.0.1:{port}", folder / "data"]
    log = folder / "minio.log"
    with log.open("w") as output:
        process = subprocess.Popen(command, env=env, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 120
        while not _is_ready(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"MinIO did not start:\n{log.read_text()}")
            time.sleep(0.1)
        yield Minio(port)
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    """A server for the tests of one module, which should be marked `services`."""
    with minio_server(tmp_path_factory.mktemp("minio")) as server:
        yield server
