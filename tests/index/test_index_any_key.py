"""Keys and dimensions that are expressions or lists, prefixes, and dimensions that are added later."""

import json
import random

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle
from needle import shares
from support.daemon import Daemon
from support.people import DEFINITIONS, DIMENSIONS, check_dimensions, numbers, people, rows_by_value


@pytest.fixture
def lake(tmp_path):
    (tmp_path / "lake").mkdir()
    return tmp_path / "lake"


@pytest.fixture
def root(tmp_path):
    return tmp_path / "idx"


def fill(lake, seed=0, files=2):
    tables = [people(seed * 10 + i, i * 200, 200) for i in range(files)]
    for i, table in enumerate(tables):
        pq.write_table(table, lake / f"{i}.parquet", row_group_size=70)
    return pa.concat_tables(tables)


@pytest.mark.parametrize("seed", range(3))
def test_dimensions_agree_with_duckdb(lake, root, seed):
    table = fill(lake, seed, files=1)
    needle.build_index(lake, root, key_column="login", dimensions=DEFINITIONS[:5])
    report = needle.build_index(None, root, dimensions=DEFINITIONS[3:])
    assert [dimension["column"] for dimension in report["dimensions"]] == list(DIMENSIONS)
    assert not needle.build_index(None, root, dimensions=DEFINITIONS[:2])["changed"]
    later = people(seed + 100, 1000, 100)
    pq.write_table(later, lake / "later.parquet")
    assert needle.build_index(None, root)["files_scanned"] == 1
    table = pa.concat_tables([table, later])
    check_dimensions(needle.open(root).lookup_many, table)
    needle.forget(root, ["a"])
    needle.compact(root)
    check_dimensions(needle.open(root).lookup_many, table, "login <> 'a'")


def test_a_build_in_shares_adds_dimensions(lake, root):
    table = fill(lake)
    needle.build_index(lake, root, key_column="login")
    plan = shares.plan(None, root, dimensions=DEFINITIONS, shares=2, ranges=2)
    scanned = [shares.scan(plan, share) for share in range(2)]
    shares.publish(plan, [shares.merge(plan, part, scanned) for part in range(2)])
    check_dimensions(needle.open(root).lookup_many, table)


@pytest.mark.parametrize("name", DIMENSIONS)
def test_the_key_may_be_any_of_them(lake, root, name):
    table = fill(lake)
    definition, values = DIMENSIONS[name]
    report = needle.build_index(lake, root, key_column=definition.removesuffix(":sorted"))
    wanted, rows = rows_by_value(table, values), table.to_pylist()
    assert report["num_keys"] == len(wanted)
    assert report["null_keys"] == len(rows) - len({n for found in wanted.values() for n in found})
    with needle.open(root) as index:
        for key in sorted(wanted)[:10]:
            assert index.lookup(key).to_pylist() == [rows[n] for n in wanted[key]]
            assert numbers(index.lookup(key, verify=False)) == wanted[key]
        assert index.verify(deep=True)["ok"]


def test_a_row_with_a_forgotten_element_is_hidden_under_all_its_keys(lake, root):
    pq.write_table(
        pa.table({"n": [0, 1, 2], "to": [["ann", "bob"], ["bob", "bob"], ["ann", "cy"]]}), lake / "a.parquet"
    )
    needle.build_index(lake, root, key_column="to")
    assert needle.forget(root, ["ann"])["rows_hidden"] == 2
    pq.write_table(pa.table({"n": [3, 4], "to": [["dee", "ann"], ["bob"]]}), lake / "b.parquet")
    for change in (lambda: needle.build_index(None, root), lambda: needle.compact(root)):
        change()
        with needle.open(root) as index:
            assert numbers(index.lookup_many(["ann", "bob", "cy", "dee"])) == [1, 4]
            assert index.stats()["num_keys"] == 1 and index.verify(deep=True)["ok"]
    assert needle.forget(root, ["cy"], check=True)["files_holding_key"] == [str(lake / "a.parquet")]
    assert needle.forget(root, ["dee"], check=True)["files_holding_key"] == [str(lake / "b.parquet")]


@pytest.mark.parametrize("name", ["tags", "mail", "label"])
def test_included_columns_answer_for_such_keys(lake, root, name):
    definition, values = DIMENSIONS[name]
    wanted = rows_by_value(fill(lake), values)
    needle.build_index(lake, root, key_column=definition.removesuffix(":sorted"), include=["n"])
    for path in lake.iterdir():
        path.unlink()
    with needle.open(root) as index:
        assert {key: numbers(index.lookup(key, ["n"])) for key in wanted} == wanted


def test_such_a_row_stays_out_of_the_included_columns(lake, tmp_path):
    sizes = []
    for name, note in [("short", ""), ("long", random.Random(1).randbytes(50_000).hex())]:
        pq.write_table(pa.table({"to": [["bob"]], "note": [""]}), lake / "a.parquet")
        needle.build_index(lake / "a.parquet", tmp_path / name, key_column="to", include=["note"])
        needle.forget(tmp_path / name, ["ann"])
        pq.write_table(pa.table({"to": [["bob", "ann"], ["bob"]], "note": [note, ""]}), lake / "b.parquet")
        sizes.append(needle.build_index(lake, tmp_path / name)["included_bytes"])
    assert sizes[0] == sizes[1]


def test_a_variant_and_hive_folders_are_operands(lake, root):
    (lake / "day=7").mkdir()
    rows = "SELECT i AS n, {'user': {'id': i % 3}, 'tags': ['x' || i % 2]}::VARIANT AS v FROM range(6) r(i)"
    duckdb.sql(f"COPY ({rows}) TO '{lake}/day=7/a.parquet'")
    needle.build_index(lake, root, key_column="v.user.id", dimensions=["v.tags", "day + n AS due"])
    with needle.open(root) as index:
        assert numbers(index.lookup("1")) == [1, 4]
        assert numbers(index.lookup("x0", dimension="v.tags")) == [0, 2, 4]
        assert numbers(index.lookup(9, dimension="due")) == [2]


def test_operands_may_drift_between_files(lake, root):
    files = {
        "a": {"n": [0], "old": ["X"]},
        "b": {"n": [1], "new": ["x"], "old": pa.array([None], pa.float64())},
    }
    for name, columns in files.items():
        pq.write_table(pa.table(columns), lake / f"{name}.parquet")
    needle.build_index(lake, root, key_column="lower(coalesce(new, old)) AS k")
    assert numbers(needle.open(root).lookup("x")) == [0, 1]
    (lake / "b.parquet").unlink()
    needle.build_index(None, root)
    assert numbers(needle.open(root).lookup("x")) == [0]


def test_operands_that_would_give_other_keys_are_refused(lake, root):
    pq.write_table(pa.table({"n": [0], "a": [1]}), lake / "a.parquet")
    pq.write_table(pa.table({"n": [1], "b": [1.0]}), lake / "b.parquet")
    with pytest.raises(needle.BadRequestError, match=r"a.parquet: .* gives int64 here"):
        needle.build_index(lake, root, key_column="coalesce(a, b) AS k")


def test_a_column_may_be_named_like_an_expression(lake, root):
    columns = {"n": [0], "email": ["A"], "lower(email)": ["own"], "known as x": [5], "count(1)": [6]}
    pq.write_table(pa.table(columns), lake / "a.parquet")
    needle.build_index(lake, root, key_column="lower(email)", dimensions=["known as x", "count(1)"])
    with needle.open(root) as index:
        assert (numbers(index.lookup("own")), numbers(index.lookup("a"))) == ([0], [])
        assert (
            numbers(index.lookup(5, dimension="known as x"))
            == numbers(index.lookup(6, dimension="count(1)"))
            == [0]
        )


def test_a_row_for_which_an_expression_fails_is_left_out_with_a_warning(lake, root, cli):
    pq.write_table(pa.table({"n": [0, 1], "s": ["7", "soon"]}), lake / "a.parquet")
    done = cli("index", "--data", lake, "--index", root, "--key-column", "n", "--dimension", "s::INT AS i")
    assert "'soon' cannot be cast" in done.stderr
    assert numbers(needle.open(root).lookup(7, dimension="i")) == [0]


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ("lower(mial) AS m", 'no column "mial"; the columns are: n, org'),
        ("mial", 'no column "mial"'),
        ("items.size", 'no column "items.size"; the columns are: sku, amount'),
        ("items", "must be a scalar"),
        ("items AS i", "must give scalars"),
        ("random() AS r", "not deterministic"),
        ("now()", "not deterministic"),
        ("concat(email, current_date) AS d", "not deterministic"),
        ("shout(email) AS s", r"shout\(\) is unknown"),
        ("lower(n) AS l", "lower cannot take int64"),
        ("lower(email AS l", "expected"),
        ("upper(email) AS mail", 'built with the dimension "lower'),
    ],
)
def test_a_bad_dimension_leaves_the_index_whole(lake, root, definition, message):
    fill(lake)
    needle.build_index(lake, root, key_column="login", dimensions=["lower(email) AS mail"])
    before = {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}
    with pytest.raises(needle.BadRequestError, match=message):
        needle.build_index(None, root, dimensions=[definition])
    assert {path: path.read_bytes() for path in root.rglob("*") if path.is_file()} == before


def test_covering_values_need_one_key_in_each_row(lake, root):
    table = fill(lake)
    with pytest.raises(needle.BadRequestError, match="this key is a list"):
        needle.build_index(lake, root, key_column="tags", covering="sum(n)")
    needle.build_index(lake, root, key_column="upper(login)", covering="sum(n)")
    sums = [file["sum_n"] for file in needle.open(root).covering("A")]
    assert sum(sums) == sum(rows_by_value(table, "[upper(login)]")["A"])


@pytest.mark.parametrize("last", ["email", "tags"])
def test_a_compound_key_is_found_by_its_leading_parts(lake, root, last):
    table = fill(lake)
    needle.build_index(lake, root, key_column=["login", "org", last])
    forgotten = ("a", 1, "a@x" if last == "email" else "a")
    needle.forget(root, ["||".join(map(str, forgotten))])
    values = f"[{last}]" if last == "email" else last
    kept = f"NOT (login = 'a' AND org = 1 AND coalesce(list_contains({values}, '{forgotten[2]}'), false))"
    for _ in range(2):
        with needle.open(root) as index:
            for parts in [
                ("a",),
                ("",),
                ("ab",),
                ("a", 1),
                ("b", 2),
                ("b", 9),
                ("b", 2, "b@X" if last == "email" else "b"),
            ]:
                tests = [
                    f"{column} = {part!r}" for column, part in zip(["login", "org"], parts, strict=False)
                ]
                found = rows_by_value(table, values, " AND ".join([kept, *tests]))
                wanted = sorted(
                    {n for value, rows in found.items() if parts[2:] in [(), (value,)] for n in rows}
                )
                assert numbers(index.lookup(parts, prefix=True)) == wanted
                assert sum(file["value_count"] for file in index.covering(parts, prefix=True)) == len(wanted)
        needle.compact(root)


def test_prefixes_in_the_cli_and_over_http(lake, root, cli):
    table = fill(lake)
    cli(
        "index",
        "--data",
        lake,
        "--index",
        root,
        "--key-column",
        "substr(login, 1, 1) AS l,n",
        "--dimension",
        "email",
    )
    ask = ["query", "a", "--index", root, "--prefix"]
    assert 'a prefix needs one indexed as "email:sorted"' in cli.fails(*ask, "--dimension", "email")
    cli("index", "--index", root, "--dimension", "email:sorted", "--dimension", "org:sorted")
    assert "holds no text" in cli.fails(*ask, "--dimension", "org")
    with Daemon("--index", root) as daemon:
        for column, options in [("login", {}), ("email", {"dimension": "email"})]:
            wanted = rows_by_value(table, f"[{column}[1]]")["a"]
            printed = cli(
                *ask, "--format", "jsonl", *[f"--{name}={value}" for name, value in options.items()]
            ).stdout
            assert [json.loads(line)["n"] for line in printed.splitlines()] == wanted
            assert [
                row["n"] for row in daemon.query(key="a", prefix="true", **options).json()["rows"]
            ] == wanted


def test_a_scope_for_one_key_gets_no_prefix(lake, root):
    fill(lake)
    needle.build_index(lake, root, key_column="login,org", dimensions=["email:sorted"])
    with needle.open(root) as index:
        for key, options in [("a", {}), ("a||1", {}), ("a||1", {"dimension": "email"})]:
            with pytest.raises(needle.AuthError):
                index.lookup(key, prefix=True, scope=needle.Scope(key="a||1"), **options)


def test_a_prefix_needs_more_than_one_hashed_column(lake, root):
    fill(lake)
    needle.build_index(lake, root, key_column="login")
    with pytest.raises(needle.BadRequestError, match="a sorted dimension, or a key of several columns"):
        needle.open(root).lookup("a", prefix=True)
