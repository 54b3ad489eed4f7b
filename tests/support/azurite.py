"""Azurite, Microsoft's emulator of Azure Storage, on loopback. tests/services/azurite.sh installs it."""

import contextlib
import os
import socket
import subprocess
import time
import uuid
from pathlib import Path

import pytest

from support.blobs import ACCOUNT, ACCOUNT_KEY, HOST, connection_string
from support.minio import free_port
from support.paths import TOOLS_DIR


def _emulator_account():
    """The name and key of the account that every Azurite has. Only Azure's tests need its SDK."""
    from azure.storage.blob._shared.parser import DEVSTORE_ACCOUNT_KEY, DEVSTORE_ACCOUNT_NAME

    return DEVSTORE_ACCOUNT_NAME, DEVSTORE_ACCOUNT_KEY


class Azurite:
    """It has the methods of Minio, so the same tests run on both."""

    def __init__(self, port):
        self.port = port
        self.endpoint = f"http://127.0.0.1:{port}"
        self.client = self._connect(ACCOUNT, ACCOUNT_KEY)
        self.emulator_client = self._connect(*_emulator_account())

    def _connect(self, account, key):
        from azure.storage.blob import BlobServiceClient

        credential = {"account_name": account, "account_key": key}
        url = f"{self.endpoint}/{account}"
        return BlobServiceClient(url, credential, api_version="2025-01-05", use_env_settings=False)

    def env(self, endpoint=None):
        """The variables that lead Needle to this server, or to a proxy in front of it."""
        return {
            "AZURE_STORAGE_CONNECTION_STRING": connection_string(f"{endpoint or self.endpoint}/{ACCOUNT}")
        }

    def bucket(self):
        """Makes a new, empty container and returns its name."""
        name = f"b-{uuid.uuid4().hex[:12]}"
        self.client.create_container(name)
        return name

    def uri(self, bucket):
        return f"abfss://{bucket}@{HOST}"

    def upload(self, folder, bucket, prefix):
        """Copies a folder's files below a prefix, and returns its URI."""
        container = self.client.get_container_client(bucket)
        for path in sorted(Path(folder).rglob("*")):
            if path.is_file():
                container.upload_blob(
                    f"{prefix}/{path.relative_to(folder)}", path.read_bytes(), overwrite=True
                )
        return f"{self.uri(bucket)}/{prefix}"


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def azurite_server(folder):
    """Runs a Blob service that keeps its objects in `folder`. It also has the emulator's usual account."""
    program = TOOLS_DIR / "azurite/node_modules/.bin/azurite-blob"
    if not program.exists():
        raise RuntimeError("Azurite is not installed: run tests/services/azurite.sh")
    folder, port = Path(folder), free_port()
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "AZURITE_ACCOUNTS": f"{ACCOUNT}:{ACCOUNT_KEY};{':'.join(_emulator_account())}",
    }
    command = [program, "--blobHost", "127.0.0.1", "--blobPort", str(port), "--location", folder]
    command += ["--silent", "--disableTelemetry", "--blobKeepAliveTimeout", "600"]
    log = folder / "azurite.log"
    with log.open("w") as output:
        process = subprocess.Popen(command, env=env, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 120
        while not _is_listening(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Azurite did not start:\n{log.read_text()}")
            time.sleep(0.1)
        yield Azurite(port)
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def azurite(tmp_path_factory):
    """A server for tests that are marked `services`."""
    with azurite_server(tmp_path_factory.mktemp("azurite")) as server:
        yield server
