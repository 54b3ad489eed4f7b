"""Follows every page of the manual in a folder of its own. support/manual.py says how each block is run.

A page is changed in one way only: its loopback ports and sample credentials become those of the test.
"""

import os
import re
import shutil
import sys
from pathlib import Path

import pyarrow.dataset as ds
import pytest

from support import delta
from support.iceberg_by_hand import HandTable, arrow, column
from support.iceberg_java import rest_server
from support.manual import BlockError, Reader, blocks_of
from support.minio import free_port
from support.paths import BUILD_DIR, SOURCE_DIR

pytestmark = pytest.mark.unsanitized

PAGES = [SOURCE_DIR / "README.md", *sorted((SOURCE_DIR / "docs").glob("*.md"))]

# How the commands start that are too slow to run twice, or that run the tests, and what does run them.
ELSEWHERE = {
    "examples/quickstart.sh": "tests/frame/test_examples.py",
    "cmake/install-packages.sh": "tests/run.sh",
    "cmake -S . -B build": "tests/run.sh",
    "tests/run.sh": ".ci/run",
    "python tests/fuzz/campaign.py": "tests/fuzz/test_fuzz_campaign.py",
    "tests/bench/run.sh": "tests/frame/test_bench_runner.py",  # the runner that it sets up
}
# These change the machine and need systemd. docs/compatibility.md says that nothing runs them.
NOT_RUN = ("sudo ", "sudoedit ")


def minio_with_an_empty_bucket(page):
    minio = page.fixture("minio")
    if "lake" not in [bucket["Name"] for bucket in minio.client.list_buckets()["Buckets"]]:
        minio.client.create_bucket(Bucket="lake")
    for found in minio.client.get_paginator("list_objects_v2").paginate(Bucket="lake").search("Contents[]"):
        if found:
            minio.client.delete_object(Bucket="lake", Key=found["Key"])
    page.env |= minio.env()
    page.ports["9000"] = minio.port
    page.text = page.text.replace("=my-key", f"={minio.access_key}")
    page.text = page.text.replace("=my-secret", f"={minio.secret_key}")


def azurite_with_a_container(page):
    azurite = page.fixture("azurite")
    emulator = f"UseDevelopmentStorage=true;DevelopmentStorageProxyUri={azurite.endpoint}"
    azurite.emulator_client.create_container("lake")
    page.ports[str(azurite.port)] = azurite.port
    page.text = page.text.replace("UseDevelopmentStorage=true", emulator)


def postgres_with_an_empty_database(page):
    postgres = page.fixture("postgres")
    postgres.sql("DROP DATABASE IF EXISTS needle WITH (FORCE)")
    postgres.sql("CREATE DATABASE needle")
    page.env["PGPASSWORD"] = postgres.password
    page.ports["5432"] = postgres.port


def kafka_with_an_empty_topic(page):
    kafka = page.fixture("kafka")
    if "events" in kafka.admin.list_topics().topics:
        kafka.expire("events", 0)
    else:
        kafka.topic(name="events")
    page.ports["9092"], page.ports["9093"], _ = kafka.ports
    page.text = page.text.replace("=my-password", f"={kafka.secure_properties['sasl.password']}")
    shutil.copy(kafka.secure_properties["ssl.ca.location"], page.folder / "kafka-ca.pem")


def iceberg_tables(page):
    """db.events, in a REST catalog and as a folder."""
    from pyiceberg.catalog.rest import RestCatalog

    rows = ds.dataset(SOURCE_DIR / "examples" / "lake").to_table(["user_id", "track_uri"])
    minio_with_an_empty_bucket(page)
    uri = page.fixture("iceberg_catalog")
    page.ports["8181"] = uri.rpartition(":")[2]
    catalog = RestCatalog("docs", uri=uri, **{"py-io-impl": "pyiceberg.io.pyarrow.PyArrowFileIO"})
    catalog.create_namespace("db")
    catalog.create_table("db.events", rows.schema).append(rows)

    columns = [column(1, "user_id", "string"), column(2, "track_uri", "string")]
    table = HandTable(page.folder / "warehouse/db/events", columns)
    table.commit(table.parquet(arrow(user_id=(1, rows[0].to_pylist()), track_uri=(2, rows[1].to_pylist()))))


def delta_table(page):
    table = delta.HandTable(page.folder / "delta/events", [delta.field("user_id", "string")])
    table.commit(table.write(ds.dataset(SOURCE_DIR / "examples" / "lake").to_table(["user_id"])))


def spark_session(page):
    page.env["PYTHONPATH"] += f":{SOURCE_DIR / 'tests'}"
    page.prelude = "import support.spark; _ = support.spark.spark_session('.spark'); spark = _.__enter__()"


# What a page gets if its blocks hold this. Only `--all` installs these, and curl.
NEEDS = {
    r"s3://": minio_with_an_empty_bucket,
    r"az://": azurite_with_a_container,
    r"127\.0\.0\.1:5432": postgres_with_an_empty_database,
    r"127\.0\.0\.1:909[23]": kafka_with_an_empty_topic,
    r"127\.0\.0\.1:8181": iceberg_tables,
    r"delta/events": delta_table,
    r"needle\.spark": spark_session,
    r"curl ": lambda page: None,
}


def needs_of(path):
    code = "".join(block.text for block in blocks_of(path.read_text()) if block.language != "text")
    return [provide for sign, provide in NEEDS.items() if re.search(sign, code)]


class Ports(dict):
    def __missing__(self, port):
        return self.setdefault(port, free_port())


class Page:
    """A page's text, and the folder and environment in which it is followed."""

    def __init__(self, text, folder, fixture):
        self.text, self.folder, self.fixture = text, folder, fixture
        self.ports, self.prelude = Ports(), None
        nowhere = f"http://127.0.0.1:{self.ports['none']}"
        self.env = {
            **os.environ,
            "PATH": f"{BUILD_DIR / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": str(folder),
            "NEEDLE_BIND": f"127.0.0.1:{self.ports['7780']}",
            "http_proxy": nowhere,  # so that no page reaches beyond loopback
            "https_proxy": nowhere,
            "no_proxy": "127.0.0.1",
        }
        (folder / ".curlrc").write_text("fail-with-body\nsilent\n")
        shutil.copytree(SOURCE_DIR / "examples", folder / "examples")
        (folder / "build").mkdir()
        for name in ("bin", "cmake_install.cmake"):
            (folder / "build" / name).symlink_to(BUILD_DIR / name)

    def localized(self, text):
        return re.sub(r"(?<=127\.0\.0\.1:)\d+", lambda port: str(self.ports[port[0]]), text)

    def follow(self, title):
        settings = self.folder / "examples" / "needled.toml"
        settings.write_text(self.localized(settings.read_text()))
        with Reader(self.folder, self.env, lambda text: text.startswith((*ELSEWHERE, *NOT_RUN))) as reader:
            if self.prelude:
                reader.python(self.prelude)
            reader.follow(self.localized(self.text), title)


@pytest.fixture
def iceberg_catalog(tmp_path_factory, minio):
    with rest_server(tmp_path_factory.mktemp("catalog"), minio) as uri:
        yield uri


@pytest.mark.parametrize(
    "path", [pytest.param(p, id=p.stem, marks=[pytest.mark.services] * bool(needs_of(p))) for p in PAGES]
)
def test_the_page(path, tmp_path, request):
    page = Page(path.read_text(), tmp_path, request.getfixturevalue)
    for provide in needs_of(path):
        provide(page)
    page.follow(path.name)


@pytest.mark.parametrize("command", ELSEWHERE)
def test_what_is_left_out_runs_elsewhere(command):
    program = Path(command.split()[0]).stem
    assert program in (SOURCE_DIR / ELSEWHERE[command]).read_text()


@pytest.mark.parametrize(
    ("kind", "text", "complaint"),
    [
        ("sh", "false && true\ntrue", "exits with 1"),
        ("sh", "false | cat", "exits with 1"),
        ("sh", "cat <<END\na\nEND\nneedle \\\n  nonsense", "unknown command"),
        ("console", "$ echo a b\na ... c", "and not"),
        ("console", "$ echo a; false\na", "exits with 1"),
        ("python", "import needle\nneedle.open('missing')", "NotFoundError"),
        ("pycon", ">>> 1 + 1\n3", "Expected"),
        ("c", "needle_nonsense();", "needle_nonsense"),
        ("c", 'fputs("failed", stderr);', "failed"),
        ("toml", "wrokers = 3", "wrokers"),
        ("toml unused.toml", "workers = 3", "no later block"),
        ("json", "{", "Expecting"),
        ("text", "needle stats --json", "is a command"),
        ("bash", "true", "no test knows"),
        ("", "true", "no test knows"),
    ],
)
def test_a_wrong_block_fails(kind, text, complaint, tmp_path):
    with pytest.raises(BlockError, match=f"(?s)^page:3: .*{complaint}"):
        Page(f"# Title\n\n```{kind}\n{text}\n```\n", tmp_path, None).follow("page")


def prose_of(path):
    return re.sub(r"(?ms)^ *```.*?^ *```$", "", path.read_text())


def test_the_commands_and_options_that_the_prose_names_exist(cli):
    named = {}
    for path in PAGES:
        for command, rest in re.findall(r"`needle ([a-z][a-z-]*)([^`]*)`", prose_of(path)):
            named.setdefault(command, set()).update(re.findall(r"--[a-z-]+", rest))
    assert "--index" in named["compact"]
    for command, options in named.items():
        assert options <= set(re.findall(r"--[a-z-]+", cli(command, "--help").stdout)), command


def anchors_of(path):
    headings = re.findall(r"^#+ (.*)", prose_of(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for path in [*PAGES, SOURCE_DIR / "CHANGELOG.md"]:
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(path)):
            target = path.parent / name if name else path
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{path.name}: {name}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    contents = prose_of(PAGES[0]).split("## Documentation")[1]
    assert [path.name for path in PAGES[1:] if f"(docs/{path.name})" not in contents] == []


def test_the_files_that_the_architecture_names_exist():
    names = re.findall(r"`(\w+/[\w/.]*)`", prose_of(SOURCE_DIR / "docs" / "architecture.md"))
    places = [SOURCE_DIR, *(SOURCE_DIR / "lib").glob("**/")]
    assert [name for name in names if not any((place / name).exists() for place in places)] == []
