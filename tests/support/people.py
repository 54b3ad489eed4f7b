"""Random rows with lists, structs and JSON, dimensions over them, and what DuckDB finds by each."""

import json
import random

import duckdb
import pyarrow as pa

SCHEMA = pa.schema(
    {
        "n": pa.int64(),
        "org": pa.int64(),
        "login": pa.string(),
        "email": pa.string(),
        "tags": pa.list_(pa.string()),
        "items": pa.list_(pa.struct({"sku": pa.string(), "amount": pa.int32()})),
        "props": pa.string(),
    }
)
COLUMNS = (
    "n:int64,org:int64,login:utf8,email:utf8,tags:list<utf8>,"
    "items:list<struct<sku:utf8,amount:int32>>,props:json"
)

# For each name, its definition and DuckDB's list of a row's values.
DIMENSIONS = {
    "mail": ("lower(email) AS mail:sorted", "[lower(email)]"),
    "upper(login)": ("upper(login)", "[upper(login)]"),
    "start": ("substr(email, 1, 2) AS start", "[substr(email, 1, 2)]"),
    "tags": ("tags:sorted", "tags"),
    "loud": ("upper(tags) AS loud", "[upper(t) for t in tags]"),
    "size": ("length(tags) AS size", "[length(tags)]"),
    "items.sku": ("items.sku", "[i.sku for i in items]"),
    "line": ("items.sku || items.amount || org AS line", "[i.sku || i.amount || org for i in items]"),
    "pair": ("tags || items.sku AS pair", "flatten([[t || i.sku for i in items] for t in tags])"),
    "props.plan": ("props.plan", "[props ->> '$.plan']"),
    "seats": ("json_extract_string(props, '$.seats')::BIGINT AS seats", "[(props ->> '$.seats')::BIGINT]"),
    "label": ("json_extract(props, '$.labels') AS label", "props ->> '$.labels[*]'"),
    "either": ("coalesce(props.plan, login) AS either", "[coalesce(props ->> '$.plan', login)]"),
}
DEFINITIONS = [definition for definition, _ in DIMENSIONS.values()]


def people(seed, first, count):
    """Rows whose `n` counts from `first`."""
    pick = random.Random(seed)

    def word():
        return "".join(pick.choices("abÄ", k=pick.randint(0, 3)))

    def maybe(value):
        return None if pick.random() < 0.15 else value

    def some(make):
        return maybe([maybe(make()) for _ in range(pick.randint(0, 3))])

    rows = []
    for n in range(first, first + count):
        props = {"plan": maybe(word()), "seats": pick.randint(0, 3), "labels": some(word)}
        rows.append(
            {
                "n": n,
                "org": pick.randint(1, 3),
                "login": word(),
                "email": maybe(word() + pick.choice(["@X", "@x"])),
                "tags": some(word),
                "items": some(lambda: {"sku": maybe(word()), "amount": pick.randint(1, 2)}),
                "props": maybe(json.dumps(dict(pick.sample(sorted(props.items()), 2)))),
            }
        )
    return pa.Table.from_pylist(rows, SCHEMA)


def rows_by_value(table, values, where="true"):
    """For each value, the sorted `n` of the rows whose list `values` has it."""
    with duckdb.connect() as db:
        db.register("t", table)
        listed = f"SELECT n, unnest({values}) AS v FROM t WHERE {where}"
        return dict(
            db.sql(
                f"SELECT v, list(DISTINCT n ORDER BY n) FROM ({listed}) WHERE v IS NOT NULL GROUP BY v"
            ).fetchall()
        )


def numbers(rows):
    return sorted(row["n"] for row in rows.to_pylist())


def check_dimensions(look_up, table, where="true"):
    """`look_up` takes a list of keys and the options of a lookup."""
    for name, (definition, values) in DIMENSIONS.items():
        wanted = rows_by_value(table, values, where)
        keys = [*sorted(wanted)[:: len(wanted) // 8 + 1], "77"]
        for key in keys:
            assert numbers(look_up([key], dimension=name)) == wanted.get(key, []), (name, key)
        assert numbers(look_up(keys, dimension=name)) == sorted(
            n for key in keys for n in wanted.get(key, [])
        )
        for start in ("", "a", "ab", "Ä", "ä", "z") if definition.endswith(":sorted") else ():
            starting = {n for value, rows in wanted.items() if value.startswith(start) for n in rows}
            assert numbers(look_up([start], dimension=name, prefix=True)) == sorted(starting), (name, start)
            between = {n for value, rows in wanted.items() if start <= value <= "b" for n in rows}
            assert numbers(look_up([], dimension=name, range_start=start, range_end="b")) == sorted(between)
