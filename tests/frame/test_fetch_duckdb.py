"""cmake/fetch-duckdb.sh, with the real npm and a registry on loopback."""

import filecmp
import json
import os
import re
import shutil
import subprocess
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

from support.libduckdb import DEFAULT_LIBRARY
from support.paths import DOWNLOAD_DIR, SOURCE_DIR

pytestmark = [pytest.mark.unsanitized, pytest.mark.skipif(not shutil.which("npm"), reason="npm is missing")]

SCRIPT = SOURCE_DIR / "cmake/fetch-duckdb.sh"
VERSION = re.search(r"^1\) version=(\S+)", SCRIPT.read_text(), re.MULTILINE)[1]


class Registry(BaseHTTPRequestHandler):
    """Has one version of whatever package is asked for, whose archive is `server.archive`."""

    def do_GET(self):
        self.server.requests += 1
        body = self.server.archive
        if body and self.path != "/archive.tgz":
            name = unquote(self.path[1:])
            release = {
                "name": name,
                "version": VERSION,
                "dist": {"tarball": f"{self.server.url}/archive.tgz"},
            }
            body = json.dumps({"name": name, "versions": {VERSION: release}}).encode()
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def registry():
    with ThreadingHTTPServer(("127.0.0.1", 0), Registry) as server:
        server.url, server.archive, server.requests = f"http://127.0.0.1:{server.server_port}", b"", 0
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def genuine():
    """The archive that the build under test has downloaded."""
    (archive,) = DOWNLOAD_DIR.glob(f"*-{VERSION}.tgz")
    return archive


@pytest.fixture
def fetch(registry, tmp_path):
    def run(status=0):
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(tmp_path),
            "npm_config_registry": registry.url,
            "npm_config_globalconfig": str(tmp_path / "no-npmrc"),
        }
        done = subprocess.run([SCRIPT, "a folder"], cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stderr

    return run


def test_a_damaged_download_is_replaced_and_an_intact_one_is_reused(fetch, registry, genuine, tmp_path):
    folder, kept = tmp_path / "a folder", tmp_path / ".cache/needle-build" / genuine.name
    registry.archive = genuine.read_bytes()
    kept.parent.mkdir(parents=True)
    kept.write_bytes(registry.archive[:-1])
    fetch()
    assert kept.read_bytes() == registry.archive

    shutil.rmtree(folder)
    registry.requests = 0
    fetch()
    assert registry.requests == 0
    assert sorted(os.listdir(folder)) == ["LICENSE.duckdb", "libduckdb.so"]
    assert filecmp.cmp(folder / "libduckdb.so", DEFAULT_LIBRARY, shallow=False)
    assert "DuckDB Foundation" in (folder / "LICENSE.duckdb").read_text()


def test_an_archive_with_another_checksum_is_neither_unpacked_nor_kept(fetch, registry, genuine, tmp_path):
    with tarfile.open(genuine) as source, tarfile.open(tmp_path / "other.tgz", "w:gz") as other:
        manifest = next(member for member in source if member.name == "package/package.json")
        other.addfile(manifest, source.extractfile(manifest))
        other.addfile(tarfile.TarInfo("package/libduckdb.so"))
        other.addfile(tarfile.TarInfo("package/LICENSE"))
    registry.archive = (tmp_path / "other.tgz").read_bytes()
    assert "does not have the pinned SHA-256" in fetch(status=1)
    assert os.listdir(tmp_path / "a folder") == []
    assert not (tmp_path / ".cache/needle-build").exists()


def test_a_registry_without_the_package_is_reported(fetch, tmp_path):
    assert "npm could not download @duckdb/" in fetch(status=1)
    assert os.listdir(tmp_path / "a folder") == []
