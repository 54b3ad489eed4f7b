"""Numbers for a time, in the column's unit and in others."""

import json
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle

SECONDS = 1704067200
UNITS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
NEW_YEAR = datetime(2024, 1, 1, tzinfo=UTC)


def sources(number, folder):
    pq.write_table(pa.table({"k": [1], "at": [number]}), folder / "a.parquet")
    return [
        json.dumps({"k": 1, "at": number}),
        json.dumps({"k": 1, "at": str(number)}),
        f"k,at\n1,{number}",
        pa.table({"k": [1], "at": pa.array([number], pa.uint64())}),
        pa.table({"k": [1], "at": [str(number)]}),
        folder / "a.parquet",
    ]


@pytest.mark.parametrize(("kind", "own"), [("timestamp_ms", "ms"), ("timestamp_us", "us"), ("int64", "ms")])
def test_another_unit_is_refused_until_it_is_named(target, tmp_path, kind, own):
    target.create(f"k:int64,at:{kind}", time_column="at")
    for unit, scale in UNITS.items():
        for source in sources(SECONDS * scale, tmp_path):
            if unit != own:
                assert f"--epoch-unit {unit}" in target.refuses(source)
            target.load(source, epoch_unit=None if unit == own else unit)
    assert [row["at"] for row in target.rows()] == [SECONDS * 1000 if kind == "int64" else NEW_YEAR] * 24


def test_fractions_lists_and_plain_integers(target):
    target.create("k:int64,at:timestamp_ms,all:list<timestamp_us>,n:int64")
    assert "--epoch-unit s" in target.refuses(f'{{"k":1,"all":[{SECONDS}]}}')
    assert "--epoch-unit s" in target.refuses(f'{{"k":1,"at":{SECONDS}.25}}')
    assert "--epoch-unit s" in target.refuses('{"k":1,"at":-600000000}')
    assert "not rounded" in target.refuses(f'{{"k":1,"at":{SECONDS}.0001}}', epoch_unit="s")
    target.load(f'{{"k":1,"at":{SECONDS}.25,"all":[{SECONDS}],"n":{SECONDS}}}', epoch_unit="s")
    for number in (SECONDS + 0.25, Decimal(f"{SECONDS}.25")):
        rows = target.load(
            pa.table({"k": [1], "at": [number], "all": [[SECONDS]], "n": [SECONDS]}), epoch_unit="s"
        )
    assert (
        rows == [{"k": 1, "at": NEW_YEAR.replace(microsecond=250_000), "all": [NEW_YEAR], "n": SECONDS}] * 3
    )


def test_january_1970_can_still_be_loaded(target):
    target.create("k:int64,at:timestamp_ms")
    target.load(f'{{"k":1,"at":{SECONDS}}}', epoch_unit="ms")
    target.load('{"k":2,"at":"1970-01-20T17:21:07.200Z"}\n{"k":3,"at":86400000}')
    target.lake.commit("t", pa.table({"k": [4], "at": [SECONDS]}), epoch_unit="ms")
    assert sorted(row["at"].day for row in target.rows()) == [2, 20, 20, 20]


def test_mixed_units_and_bad_names(target):
    target.create("k:int64,at:timestamp_ms")
    assert "line 3" in target.refuses(f"k,at\n1,{SECONDS}\n1,{SECONDS}000", epoch_unit="s")
    assert "s, ms, us or ns" in target.refuses("k\n1", epoch_unit="days")
    with pytest.raises(needle.BadRequestError, match="epoch_unit"):
        target.lake.commit("t", pa.table({"k": [1], "at": [SECONDS]}))


def test_days_are_named_as_days(target):
    target.create("k:int64,day:date,at:timestamp_ms")
    for source in (
        '{"k":1,"day":1704067200}',
        '{"k":1,"day":19753.5}',
        "k,day\n1,45322",
        "k,at\n1,45322\n2,2024-01-31",
        "k,at\n1,45322.5",
        pa.table({"k": [1], "day": [19753]}),
    ):
        assert "days" in target.refuses(source)
    assert len(target.load("k,at\n1,5\n1,45322")) == 2
