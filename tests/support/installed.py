"""What every way of installing Needle must give: SQL, on the DuckDB that came with it."""

import json
import subprocess
from pathlib import Path

from support.daemon import Daemon

COUNT = "SELECT count(*) AS n FROM hits WHERE version() LIKE 'v1.%'"  # only DuckDB has that function


def mapped_files(pid):
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    return {Path(line[line.index("/") :]) for line in lines if "/" in line}


def descendants(pid):
    children = [
        int(child)
        for path in Path(f"/proc/{pid}/task").glob("*/children")
        for child in path.read_text().split()
    ]
    return [member for child in children for member in (child, *descendants(child))]


def count_with_sql(needle, index, key, **options):
    command = [needle, "sql", "--index", index, "--key", key, "--sql", COUNT, "--json"]
    return json.loads(subprocess.check_output(command, **options))["columns"]["n"][0]


def check_sql(root, needle, needled, index, key, count):
    """`needled` is a command. The library and its licence must lie under `root`."""
    (library,) = root.rglob("libduckdb.so")
    assert "DuckDB Foundation" in library.with_name("LICENSE.duckdb").read_text()
    assert count_with_sql(needle, index, key, cwd="/") == count

    with Daemon("--index", index, program=needled) as daemon:
        pid = daemon.process.pid
        assert len(daemon.query(key=key).json()["rows"]) == count
        assert descendants(pid) == []
        assert daemon.sql(COUNT, key=key).json()["columns"] == {"n": [count]}
        assert not any("duckdb" in path.name for path in mapped_files(pid))
