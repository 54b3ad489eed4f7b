"""Bad input gets one line that names the file or value and the cause, exit 1, and the index stays whole."""

import json
import resource
import struct

import pytest


def with_footer(footer):
    return b"PAR1" + footer + struct.pack("<I", len(footer)) + b"PAR1"


BAD_FILES = {
    "empty": lambda good: b"",
    "text": lambda good: b"k,v\na,1\nb,2\nc,3\n",
    "cut": lambda good: good[: len(good) // 2],
    "garbled footer": lambda good: good[:-200] + b"\xff" * 192 + good[-8:],
    "garbled page": lambda good: good[:4] + b"\xff" * 40 + good[44:],
    "encrypted": lambda good: b"PARE" + good[4:-4] + b"PARE",
    "huge footer": lambda good: good[:-8] + struct.pack("<I", 2**32 - 1) + b"PAR1",
    "huge schema": lambda good: with_footer(b"\x15\x02\x19\xfc\xff\xff\xff\xff\x07"),
    "deep footer": lambda good: with_footer(b"\xfc" * 100_000),
}


def assert_whole(lake):
    assert [row["v"] for row in lake.rows("a")] == [1, 2, 4]
    assert lake.json("verify", "--deep")["ok"]


@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_parquet_file(cli, tiny, kind):
    path = tiny.lake / "part-2.parquet"
    path.write_bytes(BAD_FILES[kind]((tiny.lake / "part-0.parquet").read_bytes()))
    skipped = kind == "empty"
    lines = [tiny.run("index").stderr if skipped else tiny.fails("index"), cli.fails("cat", path)]
    if kind != "garbled page":
        lines.append(cli.fails("inspect", path))
    for line in lines:
        assert line.count(str(path)) == 1, line
        assert ("encrypted" in line.replace(str(path), "")) == (kind == "encrypted")
    assert_whole(tiny)


def test_paths_that_lead_nowhere(cli, tmp_path):
    missing, empty = tmp_path / "missing", tmp_path / "empty"
    empty.mkdir()
    for command in ("cat", "inspect"):
        assert str(missing) in cli.fails(command, missing)
        assert str(empty) in cli.fails(command, empty)
    for data in (missing, empty, f"{empty}/*.parquet"):
        assert str(data) in cli.fails(
            "index", "--data", data, "--index", tmp_path / "idx", "--key-column", "k"
        )
    for words in ("query k", "explain k", "stats", "verify", "compact", "forget --key k", "bench"):
        assert str(missing) in cli.fails(*words.split(), "--index", missing)
        assert cli.json(*words.split(), "--index", empty, status=1)["error"] == "not_found"
    assert not missing.exists()


@pytest.mark.parametrize(
    "words",
    [
        "--key-column nope",
        "--key-column user --time-column nope",
        "--key-column user --dimension nope",
        "--key-column user --covering sum(nope)",
    ],
)
def test_a_missing_column_lists_those_that_exist(cli, make_indexed, tmp_path, words):
    lake = make_indexed({"user": ["a"], "score": [1]}, options=["--key-column", "user"])
    line = cli.fails("index", "--data", lake.lake, "--index", tmp_path / "other", *words.split())
    assert all(word in line for word in ("nope", "user", "score"))


@pytest.mark.parametrize("key", ["abc", "1.5", "", "99999999999999999999999999999999999999999"])
def test_a_key_of_the_wrong_type_is_an_error(make_indexed, key):
    lake = make_indexed({"k": [1, 2]})
    line = lake.fails("query", "1", key)
    assert key in line and "int64" in line
    assert lake.json("explain", key, status=1)["error"] == "bad_request"
    assert key in lake.fails("forget", "--key", "1", "--key", key)
    assert lake.rows("1") == [{"k": 1}]


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("k --columns nope", ["nope", "track_uri"]),
        ("k --since yesterday", ["yesterday"]),
        ("k --until 2024-02-30", ["2024-02-30"]),
        ("k --dimension country", ["country", "track_uri"]),
        ("--dimension track_uri --range-start a", ["track_uri", "sorted"]),
        ("--dimension duration_ms --range-start abc", ["abc"]),
    ],
)
def test_a_bad_query_option(small, words, named):
    line = small.fails("query", *words.split())
    assert all(word in line for word in named)


@pytest.mark.parametrize("words", ["--order asc", "--since 2024-01-01"])
def test_time_options_need_a_time_column(tiny, words):
    assert "time column" in tiny.fails("query", "a", *words.split())


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: b"\x5a" * len(data)])
def test_each_file_of_a_damaged_index(tiny, damage):
    files = [path for path in tiny.index.rglob("*") if path.is_file() and path.stat().st_size > 0]
    assert len(files) >= 2
    for path in files:
        sound = path.read_bytes()
        path.write_bytes(damage(sound))
        assert path.name in tiny.fails("verify", "--deep")
        reply = tiny.json("query", "a", status=None)
        assert reply.get("error") == "corrupt" or [row["v"] for row in reply["rows"]] == [1, 2, 4]
        path.write_bytes(sound)


def test_a_newer_index_is_refused_and_left_alone(tiny):
    path = tiny.index / "registry.json"
    newer = json.dumps({**json.loads(path.read_text()), "format_version": 99})
    path.write_text(newer)
    for words in ("query a", "stats", "index", "compact", "forget --key a"):
        line = tiny.fails(*words.split())
        assert "99" in line.replace(str(tiny.index), "") and "newer_format" in line
    assert path.read_text() == newer


@pytest.mark.unsanitized
@pytest.mark.parametrize("words", ["index", "forget --key a"])
def test_a_disk_that_takes_no_more(tiny, words):
    (tiny.lake / "part-2.parquet").write_bytes((tiny.lake / "part-0.parquet").read_bytes())
    line = tiny.fails(*words.split(), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64)))
    assert str(tiny.index) in line and "File too large" in line
    assert_whole(tiny)
    assert tiny.json("index")["files_scanned"] == 1
