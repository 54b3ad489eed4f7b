"""A real Postgres cluster of our own, on loopback. tests/services/postgres.sh installs the programs."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import pytest

from support.minio import free_port

USER = "needle"
PASSWORD = "catalog-s3cret"


def program(name):
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    if not found:
        raise RuntimeError("Postgres is not installed: run tests/services/postgres.sh")
    return str(found[-1])


class Postgres:
    password = PASSWORD

    def __init__(self, folder, settings, primary=None):
        """With a `primary`, this is a standby that streams from it."""
        self.folder, self.port, self._process = folder, free_port(), None
        self._settings = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", **settings}
        self._spare = []
        # Postgres refuses to run as root.
        owner = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.geteuid() == 0 else {}
        self._how = {"cwd": folder, "env": {"LC_ALL": "C"}, **owner}
        if owner:
            shutil.chown(folder, "nobody")
        (folder / "password").write_text(PASSWORD)
        (folder / "password").chmod(0o644)
        options = ["--no-sync", "--auth=password", "--pwfile=password", "--encoding=UTF8", "-U", USER]
        command = [program("initdb"), *options, "data"]
        if primary:
            command = [program("pg_basebackup"), "-NR", "-c", "fast", "-d", primary.uri(), "-D", "data"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **self._how)

    def uri(self, database="postgres", port=None):
        return f"postgres://{USER}:{PASSWORD}@127.0.0.1:{port or self.port}/{database}"

    def _serve(self, command, port):
        log = self.folder / "log"
        with log.open("a") as output:
            process = subprocess.Popen(command, stdout=output, stderr=output, **self._how)
        deadline = time.monotonic() + 120
        while subprocess.call([program("pg_isready"), "-q", "-d", self.uri(port=port)], env={}):
            if process.poll() is not None or time.monotonic() > deadline:
                process.kill()
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.05)
        return process

    def start(self):
        """Returns once the server takes connections, on the same port each time."""
        settings = [f"--{name}={value}" for name, value in self._settings.items()]
        command = [program("postgres"), "-D", "data", "-p", str(self.port), *settings]
        self._process = self._serve(command, self.port)

    def stop(self, crash=False):
        """With `crash`, the next start has to recover from the log."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self._process.wait()
        self._process = None

    def restart(self, crash=False):
        self.stop(crash)
        self.start()

    def sql(self, text, uri=None):
        """Runs statements, and returns the rows as lists of text."""
        command = [program("psql"), "-XqAt", "-v", "ON_ERROR_STOP=1", "-d", uri or self.uri(), "-c", text]
        return [line.split("|") for line in subprocess.check_output(command, env={}, text=True).splitlines()]

    def database(self):
        """The URI of an empty database."""
        if self._spare:
            return self._spare.pop()
        name = f"d_{uuid.uuid4().hex[:12]}"
        self.sql(f"CREATE DATABASE {name}")
        return self.uri(name)

    @contextlib.contextmanager
    def pooler(self):
        """The port of a PgBouncer that gives each transaction the next of its connections."""
        port = free_port()
        (self.folder / "pooler.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port} user={USER} password={PASSWORD}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )
        (self.folder / "pooler.ini").chmod(0o644)
        with self._serve(["/usr/sbin/pgbouncer", "pooler.ini"], port) as process:
            try:
                yield port
            finally:
                process.kill()

    def recycle(self, uri):
        """Empties a database for the next test, which costs less than making one."""
        self.sql("SET client_min_messages = warning; DROP SCHEMA public CASCADE; CREATE SCHEMA public", uri)
        self._spare.append(uri)


@contextlib.contextmanager
def postgres_server(primary=None, **settings):
    """Runs a server in a temporary folder, which another user must be able to reach."""
    with tempfile.TemporaryDirectory(prefix="needle-postgres-") as folder:
        server = Postgres(Path(folder), settings, primary)
        try:
            server.start()
            yield server
        finally:
            server.stop(crash=True)


@pytest.fixture(scope="session")
def postgres():
    """A server for tests marked `services`. One that stops it must start it again."""
    with postgres_server(fsync="off", shared_buffers="32MB", dynamic_shared_memory_type="mmap") as server:
        yield server
