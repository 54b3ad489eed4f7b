"""A folder of lib/ includes only from the rows above its own; the frontends include only the public API."""

import re
from pathlib import PurePosixPath

import pytest

from support.paths import SOURCE_DIR

ROWS = [
    {"base"},
    {"column", "store", "auth"},
    {"parquet", "expr", "sort"},
    {"catalog", "source"},
    {"index"},
    {"query", "prepare"},
    {"lake"},
    {"sql"},
    {"tenant"},
]
ROW_OF = {folder: number for number, row in enumerate(ROWS) for folder in row}
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def may_include(source, header):
    parts = PurePosixPath(source).parts
    folder, slash, _ = header.partition("/")
    if ".." in header.split("/") or folder in ("", "lib", "cli", "daemon", "bindings", "tests"):
        return False
    if not slash or folder not in ROW_OF:
        return True
    return parts[0] == "lib" and (folder == parts[1] or ROW_OF[folder] < ROW_OF[parts[1]])


@pytest.mark.parametrize(
    ("source", "header", "allowed"),
    [
        ("lib/index/a.c", "base/buf.h", True),
        ("lib/index/a.c", "index/b.h", True),
        ("lib/index/a.c", "sys/stat.h", True),
        ("lib/index/a.c", "query/plan.h", False),
        ("lib/store/a.c", "column/key.h", False),
        ("lib/store/a.c", "../index/b.h", False),
        ("cli/a.c", "needle/query.h", True),
        ("cli/a.c", "base/buf.h", False),
        ("include/needle/a.h", "base/buf.h", False),
    ],
)
def test_the_rule(source, header, allowed):
    assert may_include(source, header) == allowed


def test_every_folder_has_a_row():
    assert {path.name for path in (SOURCE_DIR / "lib").iterdir() if path.is_dir()} <= set(ROW_OF)


def test_includes_follow_the_layers():
    includes = [
        (str(path.relative_to(SOURCE_DIR)), header)
        for top in ("include", "lib", "cli", "daemon", "bindings", "examples")
        for path in (SOURCE_DIR / top).rglob("*")
        if path.suffix in (".c", ".h", ".cpp", ".inc")
        for header in INCLUDE.findall(path.read_text())
    ]
    assert ("cli/main.c", "commands.h") in includes
    assert [pair for pair in includes if not may_include(*pair)] == []


def test_the_top_level_holds_nothing_else():
    expected = (
        "CMakeLists.txt include lib cli daemon bindings examples tests cmake docs README.md CHANGELOG.md"
    )
    ignored = re.compile(r"\..*|build.*|dist|perf\.data.*|.*\.egg-info|pyproject\.toml")
    assert {path.name for path in SOURCE_DIR.iterdir() if not ignored.fullmatch(path.name)} <= {
        *expected.split()
    }
