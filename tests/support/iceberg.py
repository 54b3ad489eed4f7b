"""An index that follows an Iceberg table through the command line."""

import json
import string

import pyarrow as pa
import pytest


class Follower:
    """`env` is for all commands, and `query_env` for lookups only."""

    command = "iceberg-index"

    def __init__(self, cli, root, where, key="k", env=None, query_env=None):
        self.cli, self.root, self.where, self.key = cli, root, list(where), key
        self.env = env or {}
        self.query_env = {**self.env, **(query_env or {})}

    def _arguments(self, more):
        key = ["--key-column", self.key] if self.key else []
        return ["--index", self.root, *key, *self.where, *more]

    def sync(self, *more, env=None):
        """Runs the command, and returns its report."""
        return self.cli.json(self.command, *self._arguments(more), env={**self.env, **(env or {})})

    def refuses(self, *more, status=1, env=None):
        """Runs the command, which must fail and publish nothing. Returns the message."""
        registry = self.root / "registry.json"
        before = registry.exists() and registry.read_bytes()
        arguments = self._arguments(more)
        message = self.cli.fails(self.command, *arguments, status=status, env={**self.env, **(env or {})})
        assert (registry.exists() and registry.read_bytes()) == before
        return message

    def table(self, keys, *more):
        arguments = ["query", "--index", self.root, "--format", "arrow", *more, "--", *keys]
        return pa.ipc.open_stream(self.cli(*arguments, binary=True, env=self.query_env).stdout).read_all()

    def rows(self, keys, *more):
        return self.table(keys, *more).to_pylist()

    def reply(self, key, *more):
        return json.loads(
            self.cli("query", "--index", self.root, "--json", *more, key, env=self.query_env).stdout
        )

    def values(self, keys=string.ascii_lowercase):
        """Brings the index up to date, and returns the column v of these keys, sorted."""
        self.sync()
        return sorted(self.table(keys)["v"].to_pylist())


@pytest.fixture
def follow(cli, tmp_path):
    """Gives a Follower for a table that has a `folder`, or for the arguments that lead to one."""
    made = []

    def make(table, **options):
        where = ["--table", table.folder] if hasattr(table, "folder") else table
        made.append(Follower(cli, tmp_path / f"index-{len(made)}", where, **options))
        return made[-1]

    return make
