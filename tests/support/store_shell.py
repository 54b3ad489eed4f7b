"""Calls lib/store through tests/store/store_shell.c, and the fixtures that its tests share."""

import contextlib
import json
import os
import subprocess

import pytest

from support.blobs import FakeAzure
from support.buckets import FakeGcs, FakeS3
from support.paths import BUILD_DIR

PUT_MODES = {"always": 0, "if_absent": 1, "if_match": 2}


class StoreError(Exception):
    def __init__(self, code, message):
        super().__init__(f"{code}: {message}")
        self.code, self.message = code, message


@contextlib.contextmanager
def fails(code, *words):
    """Expects an error with this code, whose message holds each of the words."""
    with pytest.raises(StoreError) as caught:
        yield caught
    assert caught.value.code == code, caught.value
    for word in words:
        assert word in caught.value.message


class Shell:
    """One process with one store. Reads and conditional writes expect the version that it last saw."""

    def __init__(self, file, env, **popen):
        merged = {name: str(value) for name, value in {**os.environ, **env}.items() if value is not None}
        self.file, self.prefix, self.last = file, [], {}
        self.process = subprocess.Popen(
            [BUILD_DIR / "tests/store/store_shell"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=merged,
            encoding="utf-8",
            **popen,
        )

    def __call__(self, *words):
        print(*self.prefix, *words, sep="\t", file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        assert line, f"the shell ended with status {self.process.wait()}"
        self.last = json.loads(line)
        if self.last["code"] != "ok":
            raise StoreError(self.last["code"], self.last["message"])
        return self.last

    def close(self):
        self.process.communicate(timeout=60)
        assert self.process.returncode == 0

    def set(self, threads=1, timeout_ms=0, cancel_file=""):
        self("set", threads, timeout_ms, cancel_file)

    def open(self, endpoint, region="", keys=("", ""), keys_file="", anonymous=0, ca_file=""):
        self("open", endpoint, region, *keys, keys_file, anonymous, ca_file)

    def stat(self, uri):
        self("stat", uri)
        return self.last["size"], self.last["tag"]

    def get(self, uri, limit=1 << 40):
        self("get", uri, self.file, limit)
        return self.file.read_bytes()

    def put(self, uri, data, mode="always"):
        self.file.write_bytes(data)
        self("put", uri, self.file, PUT_MODES[mode])

    def upload(self, uri, data, commit=True):
        self.file.write_bytes(data)
        self("upload", uri, self.file, int(commit))
        return self.last["size"], self.last["tag"]

    def list(self, uri):
        objects = self("list", uri)["objects"]
        found = {each["name"]: (each["size"], each["tag"]) for each in objects}
        assert len(found) == len(objects)
        return found

    def read(self, uri, *ranges):
        """The bytes of (offset, size) ranges, joined."""
        self("read", self.file, *(word for span in ranges for word in (uri, *span)))
        return self.file.read_bytes()


@pytest.fixture
def shell(tmp_path):
    """Starts shells: shell(server.env(), NAME=value, ...). None removes a variable."""
    with contextlib.ExitStack() as stack:

        def start(env=(), preexec_fn=None, **more):
            file = tmp_path / f"shell-{os.urandom(4).hex()}"
            made = Shell(file, {**dict(env), **more}, preexec_fn=preexec_fn)
            stack.callback(made.close)
            return made

        yield start


@pytest.fixture
def s3():
    with FakeS3() as server:
        yield server


@pytest.fixture
def gcs():
    with FakeGcs() as server:
        yield server


@pytest.fixture
def azure():
    with FakeAzure() as server:
        yield server


@pytest.fixture(params=["s3", "gcs"])
def s3_protocol(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["s3", "gcs", "azure"])
def service(request):
    return request.getfixturevalue(request.param)
