"""`needle advise`: its forecasts come true, its sums are right, and its commands run as they are printed."""

import json
import os
import random
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle
from support import delta, iceberg_writable
from support.advice import follow, run_as_printed
from support.minio import minio  # noqa: F401

MONTH = 30 * 24 * 3600


def write_lake(lake, days=3, rows=200, keys=50, files=1, names=("key", "text")):
    """Events in order of arrival. `text` and `noise` take about 40 bytes each."""
    rng = random.Random(1)
    for day in range(days):
        (lake / f"day={day}").mkdir(parents=True)
        for part in range(files):
            start = (day * 86_400 + part * 3_600) * 1000
            columns = {
                names[0]: [f"user-{int(rng.random() ** 2 * keys)}" for _ in range(rows)],
                "timestamp": pa.array(range(start, start + rows), pa.timestamp("ms")),
                "noise": [rng.randbytes(40) for _ in range(rows)],
                "kind": [rng.randrange(5) for _ in range(rows)],
                names[1]: [rng.randbytes(40).hex() for _ in range(rows)],
            }
            path = lake / f"day={day}/{part}.parquet"
            pq.write_table(pa.table(columns), path, compression="zstd", data_page_size=200_000)
    return lake


@pytest.fixture
def root(tmp_path):
    needle.build_index(write_lake(tmp_path / "lake"), tmp_path / "idx", key_column="key", dimensions="kind")
    return tmp_path / "idx"


def advise(root, *columns, **options):
    with needle.open(root) as index:
        report = index.advise(columns or None, **options)
    return report, {choice["choice"]: choice for choice in report["choices"]}


@pytest.fixture(scope="module")
def larger_lake(tmp_path_factory):
    return write_lake(tmp_path_factory.mktemp("advise") / "lake", rows=12_000, keys=9_000, files=2)


@pytest.mark.services
@pytest.mark.parametrize(
    "options",
    [
        pytest.param([], marks=pytest.mark.long),
        ["--columns", "timestamp,text"],
        pytest.param(["--columns", "kind", "--since", "1970-01-03"], marks=pytest.mark.long),
        ["--columns", "text", "--where", "kind = 1", "--order", "desc", "--limit", "2"],
    ],
    ids=["all", "two", "bounded", "filtered"],
)
def test_forecasts_come_true_on_a_store(cli, minio, larger_lake, tmp_path, monkeypatch, options):  # noqa: F811
    for name, value in (minio.env() | {"XDG_CACHE_HOME": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    bucket = minio.bucket()
    needle.build_index(minio.upload(larger_lake, bucket, "lake"), f"s3://{bucket}/idx", key_column="key")
    needle.build_index(larger_lake, tmp_path / "local", key_column="key")
    local = {c["choice"]: c for c in cli.json("advise", "--index", tmp_path / "local", *options)["choices"]}

    for name, forecast, measured in follow(cli.path, f"s3://{bucket}/idx", options, queries=150):
        for figure in ("requests", "bytes"):
            assert forecast[figure] == pytest.approx(measured[figure], rel=0.2), (name, figure)
            assert local[name][figure] == pytest.approx(measured[figure], rel=0.2), (name, figure)


def test_the_extra_storage_is_about_right(cli, larger_lake, tmp_path):
    before = needle.build_index(larger_lake, tmp_path / "idx", key_column="key")["index_bytes"]
    choices = advise(tmp_path / "idx", "text")[1]
    for name, figure in [("prepared", "lake_bytes"), ("included", "index_bytes")]:
        with needle.open(run_as_printed(cli.path, choices[name]["command"])) as index:
            added = index.stats()[figure] - (before if name == "included" else 0)
        assert choices[name]["extra_storage_bytes"] == pytest.approx(added, rel=0.2)
    assert "includes these columns already" in advise(tmp_path / "idx", "text")[1]["included"]["unavailable"]


def test_costs_follow_from_the_rate_and_the_prices(root):
    prices = {"get_price": 3, "storage_price": 5e6, "kv_read_price": 7, "kv_storage_price": 9e6}
    for name, choice in advise(root, rate=2.5, **prices)[1].items():
        request, storage = (7, 9e6) if name == "key-value" else (3, 5e6)
        cost = (
            choice["requests"] * 2.5 * MONTH / 1e6 * request + choice["extra_storage_bytes"] / 2**30 * storage
        )
        assert choice["monthly_cost"] == pytest.approx(cost, rel=1e-3)
    assert advise(root)[0]["prices"] == {
        "get_price": 0.4,
        "storage_price": 0.023,
        "kv_read_price": 0.125,
        "kv_storage_price": 0.25,
        "defaults_as_of": "2027-01",
    }


@pytest.mark.parametrize(
    ("options", "recommended", "cheaper"),
    [
        ([], "included", True),
        (["--kv-read-price", "2"], "included", False),
        (["--get-price", "0"], "as-is", False),
        (["--rate", "0"], "as-is", False),
    ],
)
def test_the_text_says_what_is_cheapest_and_ends_with_the_command(cli, root, options, recommended, cheaper):
    report, text = (
        cli.json("advise", "--index", root, *options),
        cli("advise", "--index", root, *options).stdout,
    )
    assert (report["recommended"], report["key_value_is_cheaper"]) == (recommended, cheaper)
    assert ("the key-value store is cheaper" in text) == cheaper
    assert text.splitlines()[-1] == report["command"]
    assert all(f"${choice['monthly_cost']:.2f}" in text for choice in report["choices"])


def test_it_changes_nothing(root, tmp_path):
    (tmp_path / "temp").mkdir()
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*") if path.name != "temp"}
    advise(root, temp_dir=tmp_path / "temp")
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*") if path.name != "temp"} == before


@pytest.mark.parametrize("inside", [False, True])
def test_commands_run_whatever_the_names(cli, tmp_path, inside):
    key, text = "-it's, a $key", "two\nlines `ls` \\ %s"
    lake = write_lake(tmp_path / "a b'$(false)" / "lake", names=(key, text))
    root = lake / "_idx" if inside else tmp_path / "i;x"
    needle.build_index(lake, root, key_column=[key], covering="", column_types={"day": "int32"})
    with needle.open(root) as index:
        expected = pa.table(index.lookup("user-3", [text, "day"], order="asc"))
    choices = advise(root, text, "day", order="asc")[1]
    for name in ("as-is", "prepared", "included"):
        assert "\n" not in choices[name]["command"]
        with needle.open(run_as_printed(cli.path, choices[name]["command"])) as index:
            assert pa.table(index.lookup("user-3", [text, "day"], order="asc")) == expected
    assert not needle.build_index(None, root)["changed"]  # the prepared files lie outside the lake


def test_given_keys_and_dimensions(cli, root):
    report, choices = advise(root, keys=["user-1", "nobody"])
    with needle.open(root) as index:
        assert (report["keys"], report["rows"]) == (2, len(index.lookup("user-1")) / 2)

    report, choices = advise(root, keys=[1, 2], dimension="kind")
    assert "only lookups by the whole key" in choices["included"]["unavailable"]
    with needle.open(run_as_printed(cli.path, choices["prepared"]["command"])) as index:
        assert index.describe()["key_columns"] == ["kind"]

    report, choices = advise(root, keys=["nobody"])
    assert (report["recommended"], choices["as-is"]["requests"]) == ("as-is", 0)
    assert "none of the keys" in choices["prepared"]["unavailable"]


def test_values_of_a_dimension_are_drawn(root):
    report, choices = advise(root, dimension="kind")
    assert report["rows"] == pytest.approx(600 / 5, rel=0.2)
    assert choices["prepared"]["requests"] == pytest.approx(3, rel=0.1)


@pytest.mark.parametrize("key", ["upper(key) AS login", "key AS alias"])
def test_an_expression_can_have_included_columns(cli, larger_lake, tmp_path, key):
    needle.build_index(larger_lake, tmp_path / "idx", key_column=key)
    choices = advise(tmp_path / "idx", "text")[1]
    assert "sorts by columns" in choices["prepared"]["unavailable"]
    assert choices["key-value"]["requests"] >= 1
    run_as_printed(cli.path, choices["included"]["command"])
    after = advise(tmp_path / "idx", "text")[1]["as-is"]
    for figure in ("requests", "bytes"):
        assert choices["included"][figure] == pytest.approx(after[figure], rel=0.2)


@pytest.mark.parametrize(
    "lookup",
    [
        {"keys": [f"user-{n}" for n in range(100, 900, 7)], "prefix": True},
        {"range_start": "user-2", "range_end": "user-5"},
    ],
    ids=["prefix", "range"],
)
def test_prefixes_and_ranges_can_be_prepared_for(cli, larger_lake, tmp_path, lookup):
    (tmp_path / "lake").symlink_to(larger_lake)
    needle.build_index(tmp_path / "lake", tmp_path / "idx", key_column="kind", dimensions="key:sorted")
    prepared = advise(tmp_path / "idx", dimension="key", **lookup)[1]["prepared"]
    after = advise(run_as_printed(cli.path, prepared["command"]), dimension="key", **lookup)[1]["as-is"]
    assert prepared["requests"] == pytest.approx(after["requests"], rel=0.2)
    half_groups = 0 if "keys" in lookup else 3 * 400_000  # one range falls as it may in each partition
    assert prepared["bytes"] == pytest.approx(after["bytes"], rel=0.2, abs=half_groups)


def test_digests_cost_the_page_of_the_key(larger_lake, tmp_path):
    costs = []
    for whole in (False, True):
        needle.build_index(larger_lake, tmp_path / str(whole), key_column="text", whole_keys=whole)
        costs.append(advise(tmp_path / str(whole), "kind")[1]["as-is"]["bytes"])
    assert costs[0] > costs[1] + 50_000


def test_an_iceberg_table_is_prepared_in_place(cli, tmp_path):
    rng, table = random.Random(1), iceberg_writable.WritableTable(tmp_path / "it's")
    for _ in range(4):
        keys = [f"user-{rng.randrange(2000)}" for _ in range(30_000)]
        table.commit(table.data(keys, [rng.getrandbits(63) for _ in keys]))
    needle.index_iceberg(table.folder, tmp_path / "idx", key_column="k")
    report, choices = advise(tmp_path / "idx")
    assert "in place" in report["notes"][0] and choices["as-is"]["requests"] >= 4
    after = advise(run_as_printed(cli.path, choices["prepared"]["command"]))[1]["as-is"]
    for figure in ("requests", "bytes"):
        assert choices["prepared"][figure] == pytest.approx(after[figure], rel=0.2)


def test_a_delta_table_can_have_included_columns(cli, tmp_path):
    table = delta.HandTable(tmp_path / "table")
    table.append(1, 2, 3)
    needle.build_index(table.folder, tmp_path / "idx", key_column="k")
    choices = advise(tmp_path / "idx")[1]
    assert "Delta" in choices["prepared"]["unavailable"]
    with needle.open(run_as_printed(cli.path, choices["included"]["command"])) as index:
        assert index.stats()["include"] == ["k", "v"]


def test_forgotten_keys_are_mentioned(cli, root):
    assert advise(root)[0]["notes"] == []
    cli("forget", "--key", "user-1", "--index", root)
    assert "forget them again" in cli("advise", "--index", root).stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--rate", "fast"], "--rate takes a number"),
        (["--rate", "nan"], "--rate takes a number"),
        (["--get-price=-1"], "--get-price takes a number"),
        (["--rate", "1e30"], "the rate must be"),
        (["--columns", "nothing"], "nothing"),
        (["--dimension", "kind", "--prefix"], "give some typical prefixes"),
        (["--dimension", "nothing"], "no dimension"),
        (["--temp-dir", "/nowhere"], "/nowhere"),
    ],
)
def test_bad_options_are_named(cli, root, options, message):
    done = subprocess.run([cli.path, "advise", "--index", root, *options, "--json"], capture_output=True)
    assert done.returncode != 0 and message in json.loads(done.stdout)["message"]


def test_a_changed_file_is_an_error(cli, root, tmp_path):
    for path in (tmp_path / "lake").glob("*/*"):
        os.truncate(path, 100)
    with pytest.raises(needle.NeedleError, match="0.parquet"):
        advise(root)
