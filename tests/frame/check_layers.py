"""Includes run one way: down the layers of lib/ and of each folder's subfolders, and never in a circle."""

import graphlib
import re
from pathlib import PurePosixPath

import pytest

from support.paths import SOURCE_DIR

# The subfolders of each folder, from the lowest. `a < b` lets b include a, and those between two signs may
# not include each other. A dot stands for the folder's own files. Where it stands twice, the headers are on
# the lower level, and the source files on the higher.
LAYERS = {
    "lib": "base < column store < auth parquet expr sort < catalog source < index iceberg_writer"
    " < query prepare < advise iceberg_rewrite lake < ingest < sql < tenant",
    "lib/store": ". < local < cache < remote < .",
    "lib/store/remote": ". < transport < client < azure s3 http < gcs < .",
    "lib/source": ". < formats directory < iceberg delta < .",
    "lib/source/formats": ". < avro roaring",
    "lib/parquet": "format < metadata < map < page < encoding < logical < read mapping < . write",
    "lib/index": "format < read < build < distributed maintenance follow",
    "lib/query": "cursor read < . < cache select < sweep < .",
    "lib/lake": "state < read < write < views publish < maintenance < .",
    "lib/ingest": "rows < files kafka",
    "lib/sql": ". < worker",
    "cli": "support < commands < .",
    "daemon": "support < config < workers < http < routes < server < .",
}
INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)


def level(folder, rest):
    """The level within `folder` of a file, whose path goes on with the names `rest`."""
    name = rest[0] if len(rest) > 1 else "."
    levels = [number for number, row in enumerate(LAYERS[folder].split("<")) if name in row.split()]
    assert levels, f"LAYERS does not place {name} within {folder}"
    return levels[0] if rest[-1].endswith(".h") else levels[-1]


def may_include(source, header):
    """Both are paths from the top. Frontends include only their own files, the public API and lib/base."""
    source, header = PurePosixPath(source).parts, PurePosixPath(header).parts
    if source[0] != header[0]:
        shared_with_programs = header[:2] == ("lib", "base") and source[0] in ("cli", "daemon")
        # The Python module links only the public API, but the calendar is a header alone.
        calendar = header == ("lib", "base", "date.h") and source[0] == "bindings"
        return shared_with_programs or calendar or header[:2] == ("bindings", "signals")
    if source[:-1] == header[:-1]:
        return True
    shared = next(i for i, (a, b) in enumerate(zip(source, header, strict=False)) if a != b)
    folder = "/".join(source[:shared])
    return folder not in LAYERS or level(folder, header[shared:]) < level(folder, source[shared:])


def includes():
    """Each pair of a file and a header of the project's own that it includes."""
    for top in ("include", "lib", "cli", "daemon", "bindings", "examples"):
        for path in sorted((SOURCE_DIR / top).rglob("*")):
            names = INCLUDE.findall(path.read_text()) if path.suffix in (".c", ".h", ".cpp", ".inc") else []
            for name in names:
                places = [path.parent, SOURCE_DIR / top, SOURCE_DIR / "lib", SOURCE_DIR / "bindings/signals"]
                for header in [place / name for place in places if (place / name).exists()][:1]:
                    yield str(path.relative_to(SOURCE_DIR)), str(header.resolve().relative_to(SOURCE_DIR))


@pytest.mark.parametrize(
    ("source", "header", "allowed"),
    [
        ("lib/index/read/a.c", "lib/base/buf.h", True),
        ("lib/index/read/a.c", "lib/index/read/b.h", True),
        ("lib/index/read/a.c", "lib/index/format/b.h", True),
        ("lib/index/read/a.c", "lib/index/build/b.h", False),
        ("lib/index/distributed/a.c", "lib/index/maintenance/b.h", False),
        ("lib/index/read/a.c", "lib/query/plan.h", False),
        ("lib/store/a.c", "lib/column/key.h", False),
        ("cli/main.c", "cli/commands/commands.h", True),
        ("cli/support/a.c", "cli/commands/commands.h", False),
        ("cli/main.c", "lib/index/read/snapshot.h", False),
        ("daemon/http/a.c", "lib/base/buf.h", True),
        ("examples/a.c", "lib/base/buf.h", False),
        ("include/needle/a.h", "lib/base/buf.h", False),
    ],
)
def test_the_rule(source, header, allowed):
    assert may_include(source, header) == allowed


def test_every_folder_has_its_place():
    for top in ("lib", "cli", "daemon"):
        for path in (SOURCE_DIR / top).rglob("*.c"):
            parts = path.relative_to(SOURCE_DIR).parts
            for depth in range(1, len(parts) - 1):
                assert "/".join(parts[:depth]) in LAYERS, f"LAYERS does not order the folders above {path}"
                level("/".join(parts[:depth]), parts[depth:])


def test_includes_follow_the_layers():
    pairs = list(includes())
    assert ("cli/main.c", "cli/commands/commands.h") in pairs
    assert [pair for pair in pairs if not may_include(*pair)] == []


def test_no_files_include_each_other_in_a_circle():
    """A source file and the header of its name count as one."""
    graph = {}
    for pair in includes():
        source, header = (path.rpartition(".")[0] for path in pair)
        graph.setdefault(source, set()).update({header} - {source})
    graphlib.TopologicalSorter(graph).prepare()


def test_the_top_level_holds_nothing_else():
    expected = (
        "CMakeLists.txt include lib cli daemon bindings examples tests cmake docs README.md CHANGELOG.md"
    )
    ignored = re.compile(r"\..*|build.*|dist|perf\.data.*|.*\.egg-info|pyproject\.toml")
    assert {path.name for path in SOURCE_DIR.iterdir() if not ignored.fullmatch(path.name)} <= {
        *expected.split()
    }
