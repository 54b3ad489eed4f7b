"""Help, versions and wrong usage."""

import json
import re
import shlex

import pytest

from support.paths import SOURCE_DIR

CONTRACT = {
    "inspect": "",
    "cat": "",
    "index": "data index key-column time-column covering dimension memory-mb threads",
    "query": "keys-file index columns since until order offset limit covering-only dimension range-start "
    "range-end cache-mb full-index no-verify min-count min-listens raw-csv",
    "explain": "index",
    "stats": "index",
    "verify": "index deep",
    "forget": "index key check",
    "compact": "index fragment",
    "bench": "index queries concurrency",
}


@pytest.fixture(scope="module")
def help_pages(cli):
    listing = cli("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    names = set(re.findall(r"^  (\S+)", listing, re.MULTILINE)) - {"daemon"}  # its help is needled's
    return {name: cli(name, "--help").stdout for name in names}


def options_of(page):
    return set(re.findall(r"--([a-z][a-z0-9-]*)", page.split("Options:")[1].split("Example")[0]))


def test_version(cli):
    version = re.search(r"project\(needle VERSION (\S+)", (SOURCE_DIR / "CMakeLists.txt").read_text())[1]
    assert cli("--version").stdout == f"needle {version}\n"
    assert cli.json("version") == {"version": version}


def test_the_ways_to_ask_for_help_agree(cli):
    assert cli("help").stdout == cli("-h").stdout == cli("--help").stdout
    assert cli("help", "query").stdout == cli("query", "-h").stdout == cli("query", "--bad", "--help").stdout


@pytest.mark.parametrize("command", CONTRACT)
def test_help_has_every_option_of_the_contract(help_pages, command):
    assert options_of(help_pages[command]) >= {*CONTRACT[command].split(), "format", "json", "help"}


def test_every_command_has_an_example_that_uses_its_own_options(help_pages):
    for name, page in help_pages.items():
        examples = [line for line in page.split("Example:")[1].splitlines() if f"needle {name}" in line]
        assert examples, name
        for example in examples:
            used = {word[2:] for word in shlex.split(example.rstrip("\\")) if word.startswith("--")}
            assert used <= options_of(page), example


def test_the_manual_names_every_command_and_option(help_pages):
    manual = (SOURCE_DIR / "docs" / "cli.md").read_text()
    assert [command for command in help_pages if f"`{command}`" not in manual] == []
    for command in CONTRACT:
        assert [name for name in options_of(help_pages[command]) if f"--{name}" not in manual] == []


def test_forget_says_that_the_parquet_is_unchanged(help_pages):
    assert "The Parquet files are unchanged" in help_pages["forget"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "a command is required"),
        ("qeury", "unknown command 'qeury'; did you mean 'query'?"),
        ("stat", "did you mean 'stats'?"),
        ("frobnicate", "unknown command 'frobnicate' (see 'needle --help')"),
        ("help qeury", "did you mean 'query'?"),
        ("--index i stats", "the command comes first"),
        (
            "bench",
            "--index ROOT is required, or set NEEDLE_INDEX; for a managed lake, --lake L",
        ),
        ("stats", "--index ROOT is required, or set NEEDLE_INDEX; for a managed lake, --lake L"),
        ("stats --index", "--index needs a value"),
        ("stats --index --json", "--index needs a value"),
        ("stats --index=", "--index cannot be empty"),
        ("stats --index a --index b", "--index was given twice"),
        ("stats --index i extra", "unexpected argument 'extra'"),
        ("stats --index i --format csv", "--format takes table|json, not 'csv'"),
        ("cat", "a FILE is required"),
        ("cat a b", "unexpected argument 'b'"),
        ("cat a --json --format csv", "--json contradicts --format csv"),
        ("cat a --raw-csv", "--raw-csv needs --format csv"),
        ("cat a --columns a,,b", "--columns has an empty name"),
        ("index --index i --key-column k", "--data is required"),
        ("index --index i --data d", "--key-column is required"),
        ("index --index i --data d --key_column k", "did you mean --key-column?"),
        ("index --index i --data d --key k", "did you mean --key-column?"),
        ("index --index i --threads 0", "--threads takes a whole number of 1 or more, not '0'"),
        ("index --index i --memory-mb 99999999999999", "--memory-mb can be at most"),
        ("query --index i", "a KEY or --keys-file is required"),
        ("query k --index i --keys-file f", "not both"),
        ("query k --index i --colums=a", "unknown option '--colums'; did you mean --columns?"),
        ("query k -index i", "did you mean --index?"),
        ("query -xyz --index i", "put -- before a KEY that starts with a dash"),
        ("query k --index i --limit -1", "--limit takes a whole number"),
        ("query k --index i --limit 1.5", "--limit takes a whole number"),
        ("query k --index i --limit 10x", "--limit takes a whole number"),
        ("query k --index i --limit 18446744073709551616", "--limit can be at most"),
        ("query k --index i --order up", "--order takes asc|desc, not 'up'"),
        ("query k --index i --format xml", "table|json|jsonl|csv|arrow"),
        ("query k --index i --no-verify=yes", "--no-verify takes no value"),
        ("query --index i --range-start 1", "a range needs --dimension"),
        ("query k --index i --dimension d --range-end 1", "a range takes no KEY"),
        ("forget --index i", "--key or --keys-file is required"),
        ("bench --index i --queries 0", "--queries takes a whole number of 1 or more"),
    ],
)
def test_wrong_usage_exits_2_and_creates_nothing(cli, tmp_path, words, message):
    assert message in cli.fails(*words.split(), status=2, cwd=tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("json_words", ["--json", "--format json", "--format=json", "--format JSON"])
def test_an_error_is_also_json(cli, json_words):
    done = cli("stats", "--bad", *json_words.split(), status=2)
    error = json.loads(done.stdout)
    assert error["error"] == "bad_request"
    assert done.stderr == f"needle: {error['message']}\n"


def test_without_json_an_error_leaves_stdout_empty(cli):
    assert cli("stats", "--bad", status=2).stdout == ""


def test_what_the_user_typed_stays_text_in_an_error(cli):
    done = cli(b'a\n\x1b[2J"\\\xff\xc2\x9b', "--json", status=2)
    assert "'a\\n\\x1b[2J\"\\\\xff\\u009b'" in done.stderr
    assert "'a\n\x1b[2J\"\\\ufffd\x9b'" in json.loads(done.stdout)["message"]


def test_a_very_long_word_gives_one_line(cli):
    assert "unknown option" in cli.fails("query", "--" + "é" * 50_000, status=2)
