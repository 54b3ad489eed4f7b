"""A lake of several tenants for tests of SQL, and DuckDB over plain tables as the judge."""

import contextlib
import datetime as dt
import random
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

START = dt.datetime(2024, 1, 1, tzinfo=dt.UTC)
TIME = pa.timestamp("ms", "UTC")
SCHEMAS = {
    "events": pa.schema(
        {
            "org": pa.int64(),
            "who": pa.string(),
            "ts": TIME,
            "id": pa.int64(),
            "n": pa.int32(),
            "x": pa.float64(),
            "price": pa.decimal128(12, 2),
            "url": pa.string(),
            "ok": pa.bool_(),
        }
    ),
    "people": pa.schema({"org": pa.int64(), "who": pa.string(), "plan": pa.string(), "joined": TIME}),
}
COLUMNS = {
    "events": "org:int64,who:utf8,ts:timestamp_ms,id:int64,n:int32,x:float64,"
    "price:decimal(12,2),url:utf8,ok:bool",
    "people": "org:int64,who:utf8,plan:utf8,joined:timestamp_ms",
}
SIZES = {1: 600, 2: 90, 3: 12, 4: 1}
NOBODY = 99
NAMES = ["ann", "Ann", "bob", "cy", "d'Arc", "05", "5", "é", "", *(f"u{i}" for i in range(16))]
URLS = ["/", "/a", "/A", "/a/b", "/50%", "/é?x=1", ""]


def moment(draw):
    """Often at midnight or on a whole hour, where a bound may fall too."""
    unit = draw.choice([86_400_000, 3_600_000, 1000, 1])
    return START + dt.timedelta(milliseconds=draw.randrange(4 * 86_400_000) // unit * unit)


def make_rows(seed=0):
    draw = random.Random(seed)

    def maybe(value):
        return None if draw.random() < 0.1 else value

    owners = [org for org, size in SIZES.items() for _ in range(size)]
    draw.shuffle(owners)
    events = [
        {
            "org": org,
            "who": draw.choice(NAMES),
            "ts": moment(draw),
            "id": number,
            "n": maybe(draw.randint(-3, 9)),
            "x": maybe(draw.randint(-40, 40) / 4),
            "price": maybe(Decimal(draw.randint(-500, 20000)).scaleb(-2)),
            "url": maybe(draw.choice(URLS)),
            "ok": maybe(draw.random() < 0.5),
        }
        for number, org in enumerate(owners)
    ]
    people = [
        {"org": org, "who": who, "plan": maybe(draw.choice(["free", "pro"])), "joined": maybe(moment(draw))}
        for org in SIZES
        for who in draw.sample([*NAMES, "zed"], 18)
    ]
    return {"events": events, "people": people}


def make_lake(folder, rows):
    """Both tables are tenant-scoped, and in several commits. `secrets` is for the operator alone."""
    import needle

    needle.init_lake(folder)
    with needle.open_lake(folder) as lake:
        keys = {"packing_key": "org", "lookup_key": "who", "tenant_scoped": True}
        lake.create_table("events", COLUMNS["events"], time_column="ts", **keys)
        lake.create_table("people", COLUMNS["people"], **keys)
        for name, schema in SCHEMAS.items():
            for half in (rows[name][::2], rows[name][1::2]):
                lake.commit(name, pa.Table.from_pylist(half, schema))
        lake.create_table("secrets", "org:int64,note:utf8,margin:int64", packing_key="org")
        lake.commit("secrets", pa.table({"org": [1, 2], "note": ["one", "two"], "margin": [10, 20]}))
    return folder


def tuples(table):
    table = pa.table(table)
    table.validate(full=True)
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


@contextlib.contextmanager
def judge(rows):
    """A function that answers SQL over plain tables of these rows."""
    with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as db:
        db.execute("SET TimeZone = 'UTC'")
        for name, schema in SCHEMAS.items():
            db.from_arrow(pa.Table.from_pylist(rows[name], schema)).create(name)
        yield lambda sql, params=(): tuples(db.execute(sql, params).to_arrow_table())


@pytest.fixture(scope="session")
def tenant_rows():
    return make_rows()


@pytest.fixture(scope="session")
def tenant_folder(tenant_rows, tmp_path_factory):
    """Tests must not change it."""
    return make_lake(tmp_path_factory.mktemp("tenants") / "lake", tenant_rows)


@pytest.fixture
def tenants(tenant_folder):
    import needle

    with needle.open_lake(tenant_folder, cache_mb=0) as lake:
        yield lake
