"""A build with every NEEDLE_WITH_* option off still looks keys up, and says what it lacks."""

import re
import socket
import subprocess

import pytest

from support.paths import BUILD_DIR, SOURCE_DIR

OPTIONS = dict(re.findall(r"^(NEEDLE_WITH_\w+):BOOL=(\w+)", (BUILD_DIR / "CMakeCache.txt").read_text(), re.M))
CALLS = [
    ("NEEDLE_WITH_REMOTE", "cat {url}/a.parquet"),
    ("NEEDLE_WITH_REMOTE", "stats --index s3://bucket/idx"),
    ("NEEDLE_WITH_REMOTE", "index --data s3://bucket/lake --index idx --key-column user_id"),
    ("NEEDLE_WITH_WRITER", "generate --out out"),
    ("NEEDLE_WITH_WRITER", "prepare --data {lake} --out out --key-column user_id"),
    ("NEEDLE_WITH_POSTGRES", "table list --lake {database}"),
    ("NEEDLE_WITH_ICEBERG", "iceberg-index --table {lake} --index idx --key-column user_id"),
    ("NEEDLE_WITH_ICEBERG", "iceberg-optimize --table {lake} --key-column user_id"),
    ("NEEDLE_WITH_ICEBERG", "iceberg-erase --table {lake} --key-column user_id --key a"),
]


@pytest.mark.parametrize("option", OPTIONS)
def test_every_option_is_off_and_has_a_message_that_names_it(option):
    assert OPTIONS[option] == "OFF"
    assert option.encode() in (BUILD_DIR / "lib" / "libneedle.so").read_bytes()


@pytest.mark.parametrize(("option", "words"), CALLS)
def test_a_call_into_what_was_left_out_names_the_option(cli, tmp_path, option, words):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{ours.getsockname()[1]}"
        args = [
            word.format(
                url=url, database=url.replace("http", "postgres"), lake=SOURCE_DIR / "examples" / "lake"
            )
            for word in words.split()
        ]
        error = cli.json(*args, status=1, cwd=tmp_path, env={"NEEDLE_S3_ENDPOINT": url})
    assert error["error"] == "unsupported" and option in error["message"]


def test_delta_names_its_option(cli, tmp_path):
    (tmp_path / "_delta_log").mkdir()
    (tmp_path / "_delta_log" / f"{0:020}.json").touch()
    assert "NEEDLE_WITH_DELTA" in cli.fails(
        "index", "--data", tmp_path, "--index", tmp_path / "idx", "--key-column", "k"
    )


def test_kafka_names_its_option(cli, tmp_path):
    cli("init", "--lake", tmp_path / "lake")
    assert "NEEDLE_WITH_KAFKA" in cli.fails("consume", "t", "--lake", tmp_path / "lake", "--topic", "a")


def test_sql_names_its_option(cli, tmp_path):
    cli("init", "--lake", tmp_path / "lake")
    assert "NEEDLE_WITH_SQL" in cli.fails("sql", "--lake", tmp_path / "lake", "--sql", "SELECT 1")


def test_duckdb_is_not_fetched():
    assert list(BUILD_DIR.rglob("*duckdb*")) == []


def test_lookups_work(tiny):
    assert [row["v"] for row in tiny.rows("a")] == [1, 2, 4]


def test_their_dependencies_are_not_linked():
    needed = subprocess.check_output(["readelf", "-d", BUILD_DIR / "lib" / "libneedle.so"], text=True)
    assert "libcjson" in needed
    assert re.findall(r"curl|expat|thrift|glib|avro", "".join(re.findall(r"NEEDED.*", needed))) == []
