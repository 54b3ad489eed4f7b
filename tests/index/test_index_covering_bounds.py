"""Covering values within time bounds are those of the rows within them, however the query reads."""

import datetime as dt
import random
from decimal import Decimal

import pyarrow as pa
import pytest

import needle
from support.daemon import Daemon

START = 1_704_067_200_000
SPEC = "count(*),count(n),sum(n),sum(s.price) AS price,min(word),max(day)"
READS = [
    ["--covering-only"],
    [],
    ["--columns", "k"],
    ["--limit", "1"],
    ["--offset", "3", "--order", "desc", "--limit", "2"],
    ["--no-verify", "--covering-only"],
]


def write_days(lake, draw):
    """Three files whose times overlap, and the rows of each."""
    files = []
    for day in range(3):
        rows = [
            {
                "k": draw.choice("abc"),
                "t": None if day == 2 and i % 7 == 0 else START + day * 60 + draw.randrange(100),
                "n": draw.choice([None, draw.randrange(-99, 99)]),
                "s": {"price": Decimal(draw.randrange(1000)).scaleb(-2)},
                "word": f"w{draw.randrange(50)}",
            }
            for i in range(60)
        ]
        table = pa.Table.from_pylist(rows)
        table = table.set_column(2, "n", table["n"].cast(pa.int64() if day else pa.int8()))
        lake.write(f"day={day}/a.parquet", table, row_group_size=25)
        files.append(rows)
    return files


def within(rows, since, until, **wanted):
    timed = [row for row in rows if row["t"] is not None and since <= row["t"] <= until]
    return [row for row in timed if wanted.items() <= row.items()]


def values_of(rows, day):
    numbers = [row["n"] for row in rows if row["n"] is not None]
    return {
        "value_count": len(rows),
        "min_ts": min(row["t"] for row in rows),
        "max_ts": max(row["t"] for row in rows),
        "count": len(rows),
        "count_n": len(numbers),
        "sum_n": sum(numbers) if numbers else None,
        "price": str(sum(row["s"]["price"] for row in rows)),
        "min_word": min(row["word"] for row in rows),
        "max_day": day,
    }


def shown(reply):
    return [{name: v for name, v in item.items() if name != "file"} for item in reply["covering_values"]]


def counts(reply):
    return [item["value_count"] for item in reply["covering_values"]]


@pytest.mark.parametrize("seed", range(6))
def test_values_are_those_of_the_rows_within_the_bounds(lake, seed):
    draw = random.Random(seed)
    files = write_days(lake, draw)
    lake.build("--time-column", "t", "--covering", SPEC, "--dimension", "word")
    since = START + draw.randrange(150)
    until = since + draw.choice([2, 30, 200])
    bounds = ["--since", since, "--until", until]
    parts = [[within(rows, since, until, k=key) for rows in files] for key in "abc"]
    expected = [[values_of(rows, day) for day, rows in enumerate(part) if rows] for part in parts]
    for read in READS:
        results = lake.json("query", *"abc", *bounds, *read)["results"]
        assert [shown(result) for result in results] == expected, read
    listed = lake.rows("a", *bounds, "--covering-only")
    assert [row["value_count"] for row in listed] == [values["count"] for values in expected[0]]

    word = files[1][0]["word"]
    reply = lake.json("query", "--dimension", "word", word, *bounds, "--covering-only")
    assert counts(reply) == [n for rows in files if (n := len(within(rows, since, until, word=word)))]


@pytest.fixture
def hours(lake):
    """Key "a" has four rows in each of two files, a millisecond apart."""
    for number in range(2):
        times = [START + number * 4 + i for i in range(4)]
        lake.write(f"{number}.parquet", {"k": ["a"] * 4, "t": times, "n": [1, 10, 100, 1000]})
    lake.build("--time-column", "t", "--covering", "sum(n)")
    return lake


def test_only_a_file_that_straddles_is_read(hours):
    (hours.lake / "1.parquet").unlink()
    whole = hours.json("query", "a", "--covering-only", "--since", START + 4)
    assert counts(whole) == [4] and whole["totals"]["bytes_ranged"] == 0
    cut = hours.json("query", "a", "--covering-only", "--since", START + 2)
    assert [item["sum_n"] for item in cut["covering_values"]] == [1100, 1111]
    assert cut["totals"]["files_touched"] == 1 and cut["totals"]["rows"] == 0 < cut["totals"]["bytes_ranged"]
    assert "1.parquet" in hours.fails("query", "a", "--covering-only", "--since", START + 5)


def test_a_query_that_reads_the_rows_reads_them_once(hours):
    cut = hours.json("query", "a", "--since", START + 2)
    assert counts(cut) == [2, 4]
    assert cut["totals"]["requests"] == hours.json("query", "a", "--order", "asc")["totals"]["requests"]


def test_a_file_of_many_units_is_counted_whole(lake):
    rows = 100_000
    times = pa.array([START * 1000 + i for i in range(rows)], pa.timestamp("us"))
    lake.write("a.parquet", {"k": ["a"] * rows, "t": times, "n": range(rows)})
    lake.build("--time-column", "t", "--covering", "sum(n)")
    for read in (["--covering-only"], ["--limit", "1"], ["--limit", "1", "--order", "desc"]):
        (values,) = shown(lake.json("query", "a", "--since", "2024-01-01T00:00:00.000005Z", *read))
        assert (values["value_count"], values["sum_n"]) == (rows - 5, sum(range(5, rows)))


def test_python_and_a_store(hours, cli, s3, monkeypatch, tmp_path):
    for name, value in s3.env().items():
        monkeypatch.setenv(name, value)
    data = s3.add_folder(hours.lake, "lake")
    options = ["--key-column", "k", "--time-column", "t", "--covering", "sum(n)"]
    cli("index", "--index", tmp_path / "remote", "--data", data, *options)
    with needle.open(tmp_path / "remote") as index:
        report = index.lookup("a", since=START + 3, until=START + 5, covering_only=True).report
    assert [item["sum_n"] for item in report["covering_values"]] == [1000, 11]


def test_the_daemon(hours):
    with Daemon("--index", hours.index) as daemon:
        reply = daemon.query(key="a", since_ms=START + 3, until_ms=START + 5, covering_only=1).json()
    assert [item["sum_n"] for item in reply["covering_values"]] == [1000, 11]


def test_a_failure_to_read_names_no_hidden_path(hours):
    (hours.lake / "0.parquet").unlink()
    with needle.open(hours.index) as index, pytest.raises(needle.NeedleError, match="has changed") as failure:
        index.lookup("a", since=START + 3, covering_only=True, hide_paths=True)
    assert "0.parquet" not in str(failure.value)


def test_a_managed_table_counts_only_the_tenants_rows_within_the_bounds(cli, tmp_path):
    needle.init_lake(tmp_path / "lake")
    noon = dt.datetime(2024, 1, 1, 12)
    rows = [
        {"org": org, "k": key, "timestamp": noon + dt.timedelta(seconds=i)}
        for org in (1, 2)
        for key in "ab"
        for i in range(10)
    ]
    with needle.open_lake(tmp_path / "lake") as lake:
        lake.create_table("t", "org:int64,k:utf8,timestamp:timestamp_ms", packing_key="org", lookup_key="k")
        lake.commit("t", pa.Table.from_pylist(rows))
    query = ["query", "a", "--lake", tmp_path / "lake", "--table", "t", "--namespace", "2"]
    for read in (["--covering-only"], [], ["--columns", "k", "--limit", "1"]):
        assert counts(cli.json(*query, "--since", "2024-01-01T12:00:07Z", *read)) == [3]
    whole = cli.json(*query, "--since", "2024-01-01", "--covering-only")
    assert counts(whole) == [10] and whole["totals"]["bytes_ranged"] == 0

    give = ["namespace", "give", "2", "--lake", tmp_path / "lake", "--table", "t"]
    cli(*give, "--as", "renamed", "--columns", "k,at=timestamp")
    cli(*give, "--as", "timeless", "--columns", "k")
    bounded = [*query[:4], "--namespace", "2", "--since", "2024-01-01T12:00:07Z", "--covering-only"]
    assert counts(cli.json(*bounded, "--table", "renamed")) == [3]
    assert "need a time column" in cli.fails(*bounded, "--table", "timeless")
