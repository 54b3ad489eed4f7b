"""Managed lakes for tests: each test that asks for one runs on SQLite, and with --all on Postgres too."""

import contextlib
import sqlite3
from pathlib import Path

import pytest


class Site:
    """A place for a lake: `location` is its --lake, and `data` the folder of its parts."""

    def __init__(self, folder, postgres=None):
        self.postgres = postgres
        self.location = postgres.database() if postgres else str(folder / "lake")
        self.data = folder / "lake/data"
        self.store = str(self.data) if postgres else None  # its --store

    def init(self):
        import needle

        needle.init_lake(self.location, self.store)
        return self

    def open(self, **options):
        import needle

        return needle.open_lake(self.location, **options)

    def sql(self, text):
        """Runs one statement on the catalog, and returns the rows as lists of text."""
        if self.postgres:
            return self.postgres.sql(text, self.location)
        with contextlib.closing(sqlite3.connect(Path(self.location, "catalog.sqlite"), timeout=30)) as db, db:
            return [["" if value is None else str(value) for value in row] for row in db.execute(text)]

    def objects(self):
        """The parts' files and sidecars, live or not."""
        return sorted(path for path in self.data.glob("*/**/*") if path.is_file())


@pytest.fixture(
    params=["sqlite", pytest.param("postgres", marks=[pytest.mark.services, pytest.mark.unsanitized])]
)
def empty_site(request, tmp_path):
    """A Site on each back end, with no lake yet. test_lake_postgres.py takes Postgres through ASan."""
    site = Site(tmp_path, request.getfixturevalue("postgres") if request.param == "postgres" else None)
    yield site
    if site.postgres:
        site.postgres.recycle(site.location)


@pytest.fixture
def site(empty_site):
    """A Site on each back end, with a lake that has no tables."""
    return empty_site.init()


@pytest.fixture
def managed(site):
    """That lake, open: a needle.Lake."""
    with site.open() as lake:
        yield lake
