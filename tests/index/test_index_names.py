"""Names that differ in letter case, the types of Hive columns, and the units of integer times."""

import datetime as dt
import random
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

ONE = {"k": ["x"], "v": [1]}
DAY = dt.datetime(2024, 1, 1)
SECONDS = 1704067200  # the same day


def types_of(lake):
    return {column["name"]: column["type"] for column in lake.json("stats")["schema"]}


def test_every_role_finds_its_column_in_any_case(lake):
    lake.write("a.parquet", {"K": ["x"], "Timestamp": [DAY], "Größe": [1], "D": ["p"]})
    lake.write("b.parquet", {"d": ["p"], "GRÖßE": [2], "TIMESTAMP": [DAY.replace(day=2)], "k": ["x"]})
    lake.build("--covering", "sum(größe) AS total", "--dimension", "d")
    assert list(types_of(lake)) == ["K", "Timestamp", "Größe", "D"]
    assert lake.values("x", "--since", "2024-01-02", column="Größe") == [2]
    assert lake.values("--dimension", "d", "p", "--columns", "größe", column="Größe") == [1, 2]
    assert [item["total"] for item in lake.json("query", "x")["covering_values"]] == [1, 2]
    assert lake.json("verify", "--deep")["ok"]


def test_nested_fields_match_in_any_case(lake):
    lake.write("a.parquet", {"s": [{"k": "x", "l": [{"n": 1}]}]})
    lake.write("b.parquet", {"S": [{"L": [{"N": 2}], "K": "x"}]})
    lake.build("--key-column", "s.k")
    assert lake.values("x", column="s") == [{"k": "x", "l": [{"n": n}]} for n in (1, 2)]


@pytest.mark.parametrize("width", [0, 100])
def test_two_such_names_in_one_file_stay_apart(lake, width):
    filler = {f"c{i}": [0] for i in range(width)}
    lake.write("a.parquet", {"k": ["x"], "ID": ["upper"], "w": [1], **filler})
    lake.write("b.parquet", {"k": ["x"], "id": [2], "W": [2], **filler})
    lake.write("c.parquet", {"ID": ["both"], "id": [3], "k": ["x"], **filler})
    lake.build()
    found = [(row["id"], row["ID"], row["w"]) for row in lake.rows("x")]
    assert found == [(None, "upper", 1), (2, None, 2), (3, "both", None)]


def test_a_key_is_not_taken_from_its_twin(lake):
    lake.write("a.parquet", {"k": ["x"], "K": ["y"]})
    lake.write("b.parquet", {"K": ["z"]})
    assert 'b.parquet: the key column "k" is ambiguous' in lake.build_fails()


def test_a_name_keeps_its_spelling(lake):
    old = lake.write("m.parquet", {"k": ["x"], "amount": [1]})
    lake.build()
    lake.write("a.parquet", {"K": ["x"], "AMOUNT": [2]})
    old.unlink()
    lake.build()
    assert lake.rows("x") == [{"k": "x", "amount": 2}]


@pytest.mark.parametrize("seed", range(4))
def test_random_spellings_give_duckdbs_rows(lake, seed):
    rng = random.Random(seed)

    def spell(name):
        return "".join(rng.choice([letter, letter.upper()]) for letter in name)

    for number in range(6):
        names = rng.sample(["alpha", "beta", "gamma"], rng.randint(1, 3))
        columns = {spell("key"): ["x"], "n": [number]} | {spell(name): [rng.randrange(99)] for name in names}
        lake.write(f"{number}.parquet", columns)
    lake.build("--key-column", "key")
    union = duckdb.execute(
        "FROM read_parquet(?, union_by_name = true) ORDER BY n", [f"{lake.lake}/*.parquet"]
    )
    expected = union.to_arrow_table().to_pylist()
    assert lake.rows("x") == expected
    lake.cli("prepare", "--data", lake.lake, "--out", lake.index.parent / "out", "--key-column", "key")
    assert sorted(pq.read_table(lake.index.parent / "out").to_pylist(), key=lambda row: row["n"]) == expected


@pytest.mark.parametrize(
    ("folders", "options", "values"),
    [
        (["-3", "0", "10"], [], [-3, 0, 10]),
        (["2", "__HIVE_DEFAULT_PARTITION__"], [], [2, None]),
        (["01", "10"], [], ["01", "10"]),
        (["+1", "2"], [], ["+1", "2"]),
        (["-0", "1"], [], ["-0", "1"]),
        (["1", str(2**63)], [], ["1", str(2**63)]),
        (["1", "2.5"], [], ["1", "2.5"]),
        (["2024-01-31"], [], ["2024-01-31"]),
        (["01", "10"], ["--column-type", "p:int32"], [1, 10]),
        (["1", "2"], ["--column-type", "P:utf8"], ["1", "2"]),
        (["1.50"], ["--column-type", "p:decimal(4,2)"], [Decimal("1.5")]),
        (
            ["2024-01-30", "20240131"],
            ["--column-type", "p:date"],
            [dt.date(2024, 1, 30), dt.date(2024, 1, 31)],
        ),
    ],
)
def test_the_type_of_a_hive_column(lake, folders, options, values):
    for folder in folders:
        lake.write(f"p={folder}/a.parquet", ONE)
    lake.build("--dimension", "p", *options)
    assert lake.values("x", column="p") == values
    assert lake.values("--dimension", "p", "--", str(values[0]), column="p") == values[:1]
    assert lake.json("index")["changed"] is False


def test_folders_in_two_cases_are_one_range(lake):
    for name, month in [("month", 2), ("MONTH", 9), ("Month", 10), ("month", 11)]:
        lake.write(f"{name}={month}/a.parquet", {"k": ["x"], "v": [month]})
    lake.build("--dimension", "month:sorted")
    found = lake.rows("--dimension", "month", "--range-start", 2, "--range-end", 10)
    assert sorted(tuple(row.values()) for row in found) == [("x", month, month) for month in (2, 9, 10)]


@pytest.mark.parametrize("options", [[], ["--column-type", "day:date"]])
@pytest.mark.parametrize("spelling", ["2024-01-0{}", "2024010{}"])
def test_a_date_folder_as_the_time_column(lake, spelling, options):
    for day in (1, 2, 3):
        lake.write(f"day={spelling.format(day)}/a.parquet", {"k": ["x"], "v": [day]})
    lake.build("--time-column", "day", "--covering", *options)
    assert lake.values("x", "--since", "2024-01-02", "--order", "desc") == [3, 2]


@pytest.mark.parametrize("folder", ["unknown", "007"])
def test_a_later_folder_that_does_not_fit(lake, folder):
    lake.write("p=7/a.parquet", ONE)
    lake.build("--dimension", "p")
    lake.write(f"p={folder}/a.parquet", {"k": ["x"], "v": [2]})
    message = lake.fails("index")
    assert f"p={folder}/a.parquet" in message and "--column-type p:utf8" in message
    assert lake.values("x", column="p") == [7]
    assert lake.json("index", "--column-type", "p:utf8")["files_scanned"] == 2
    assert lake.values("--dimension", "p", folder, "7") == [2, 1]
    assert lake.json("index", "--column-type", "p:utf8")["changed"] is False


def test_a_text_column_stays_text_when_only_integers_are_left(lake):
    odd = lake.write("p=all/a.parquet", ONE)
    lake.write("p=1/a.parquet", ONE)
    lake.build()
    odd.unlink()
    lake.build()
    assert lake.values("x", column="p") == ["1"]


@pytest.mark.parametrize(
    ("declared", "named"),
    [("p", "NAME:TYPE"), ("p:nope", "nope"), ("q:date", '"q"'), ("p:date", "p=5"), ("k:int64", "a.parquet")],
)
def test_bad_declarations(lake, declared, named):
    lake.write("p=5/a.parquet", ONE)
    assert named in lake.build_fails("--column-type", declared)
    lake.build()
    assert named in lake.fails("index", "--column-type", declared)


def test_the_limit_on_declarations(lake):
    lake.write("a.parquet", ONE)
    assert "at most 256" in lake.build_fails(*(f"--column-type=c{i}:utf8" for i in range(257)))


@pytest.mark.parametrize("own", [["stale"], [1.5], [[1]], pa.nulls(1, pa.string())], ids=str)
def test_the_folder_outranks_the_files_column(lake, own):
    lake.write("c=de/a.parquet", {"k": ["x"], "C": own, "v": [1]})
    lake.write("c=fr/a.parquet", {"k": ["x"], "v": [2]})
    lake.build("--dimension", "c")
    assert lake.values("x", column="C") == ["de", "fr"]
    assert lake.values("--dimension", "c", "de", "stale") == [1]
    out = lake.index.parent / "out"
    lake.cli("prepare", "--data", lake.lake, "--out", out, "--key-column", "k")
    assert pq.ParquetFile(out / "c=de/part-00000.parquet").read()["C"].to_pylist() == ["de"]


def test_a_folder_takes_the_type_of_the_column_that_it_repeats_or_replaces(lake):
    lake.write("a.parquet", {"k": ["x"], "zip": ["01234"]})
    lake.write("zip=56789/day=2024-01-01/a.parquet", {"k": ["x"], "day": [DAY.date()]})
    lake.build("--dimension", "zip")
    assert [(row["zip"], row["day"]) for row in lake.rows("x")] == [("01234", None), ("56789", DAY.date())]


def test_prepare_indexes_folders_with_their_types(lake):
    lake.write("in/y=2024/a.parquet", {"k": ["x", "x"], "n": [9, 10], "code": ["7", "8"]})
    lake.cli(
        *("prepare", "--data", lake.lake / "in", "--out", lake.lake / "out", "--index", lake.index),
        *("--key-column", "k", "--partition-by", "n,code", "--dimension", "n:sorted"),
    )
    assert lake.rows("--dimension", "n", "--range-start", 10) == [{"k": "x", "y": 2024, "n": 10, "code": "8"}]
    assert lake.json("index")["changed"] is False


@pytest.mark.parametrize(("unit", "factor"), [("s", 1), ("us", 10**6), ("ns", 10**9)])
def test_an_integer_time_in_another_unit(lake, unit, factor):
    lake.write("a.parquet", {"k": ["x"] * 3, "timestamp": [0, None, SECONDS * factor], "v": [0, 0, 1]})
    message = lake.build_fails()
    assert "a.parquet" in message and f"--epoch-unit {unit}" in message
    lake.build("--epoch-unit", unit, "--covering")
    lake.write("b.parquet", {"k": ["x"], "timestamp": [(SECONDS + 86400) * factor], "v": [2]})
    assert lake.json("index")["epoch_unit"] == unit
    assert lake.values("x", "--since", "2024-01-01", "--until", "2024-01-01") == [1]
    assert lake.json("query", "x")["covering_values"][0]["max_ts"] == SECONDS * 1000
    assert "epoch-unit" in lake.fails("index", "--epoch-unit", "ms")


def test_a_unit_that_is_given_is_believed_within_reason(lake):
    lake.write("a.parquet", {"k": ["x"], "timestamp": [SECONDS], "v": [1]})
    lake.build("--epoch-unit", "ms")
    assert lake.values("x", "--until", "1970-12-31") == [1]
    lake.write("b.parquet", {"k": ["x"], "timestamp": [SECONDS * 10**6]})
    assert "b.parquet" in lake.fails("index")


def test_a_later_file_in_a_coarser_unit_needs_confirming_once(lake):
    lake.write("a.parquet", {"k": ["x"], "timestamp": [SECONDS * 10**6], "v": [1]})
    lake.build("--epoch-unit", "us")
    lake.write("b.parquet", {"k": ["x"], "timestamp": [SECONDS * 1000], "v": [2]})
    message = lake.fails("index")
    assert "b.parquet" in message and "--epoch-unit us" in message
    lake.json("index", "--epoch-unit", "us")
    lake.write("c.parquet", {"k": ["x"], "timestamp": [SECONDS * 1000], "v": [3]})
    lake.json("index")
    assert lake.values("x", "--until", "1970-12-31") == [2, 3]


def test_an_index_can_be_given_its_first_unit(lake):
    lake.write("a.parquet", {"k": ["x"], "timestamp": [86400], "v": [1]})
    lake.build()
    assert lake.json("index", "--epoch-unit", "s")["files_scanned"] == 1
    assert lake.values("x", "--since", "1970-01-02") == [1]


def test_prepare_judges_the_times_that_it_indexes(lake):
    lake.write("a.parquet", {"k": ["x"], "timestamp": [SECONDS], "v": [1]})
    command = ["prepare", "--data", lake.lake, "--out", lake.index.parent / "out", "--key-column", "k"]
    assert "--epoch-unit s" in lake.fails(*command)
    lake.run(*command, "--epoch-unit", "s")
    assert lake.values("x", "--since", "2024-01-01") == [1]


@pytest.mark.parametrize("command", ["index", "prepare"])
def test_keys_that_are_no_column(lake, command):
    lake.write("a.parquet", {"events": [[{"id": 1}]], "v": [1]})
    table = pa.table({"v": [1]}).replace_schema_metadata(
        {"pandas": '{"index_columns": [{"kind": "range", "name": "user", "start": 0, "stop": 1, "step": 1}]}'}
    )
    pq.write_table(table, lake.lake / "b.parquet")
    more = ["--out", lake.index.parent / "out"] * (command == "prepare")
    if command == "prepare":  # which sorts by the key, and so needs one in each row
        message = lake.fails(command, "--data", lake.lake / "a.parquet", "--key-column", "events.id", *more)
        assert 'inside the list "events"' in message and "no column" not in message
    message = lake.fails(command, "--data", lake.lake / "b.parquet", "--key-column", "user", *more)
    assert "pandas index" in message and "index=True" in message
    assert "pandas index" in lake.cli.fails("cat", lake.lake / "b.parquet", "--columns", "user")
