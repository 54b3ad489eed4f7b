"""Random typed expressions over one table of awkward values, each in our spelling and in DuckDB's.

Each operation that can fail is wrapped in TRY, so that the rest of the expression is still compared.
"""

import datetime as dt
import json
import re
import uuid
from decimal import Decimal

import pyarrow as pa

NUMERALS = [
    "12",
    "-7",
    " 42 ",
    "+3",
    "2.5",
    "-2.5",
    "3.49",
    ".5",
    "1.",
    "1e3",
    "15e-1",
    "1_000",
    "0x1F",
    "0b11",
]
NUMERALS += [
    "2147483648",
    "-9223372036854775808",
    "9223372036854775808",
    "1.005",
    "-0.004",
    "nan",
    "-1e999",
    "1e",
]
INSTANTS = ["2024-02-29", "2023-02-29", "1969-12-31 23:59:59.999", "2024-1-5", "2024/01/05 1:02:03", "epoch"]
INSTANTS += [
    "2024-01-05T23:00:00+00:00",  # DuckDB would ignore any other offset in a cast to TIMESTAMP
    "2024-01-05T23:00:00.1234567Z",
    "2024-01-05 24:00:00",
    "2024-01-05 10:30",
]
WORDS = [
    "",
    " ",
    "a",
    "Hello",
    "it's",
    "ÉCOLE Straße",
    "İǅΣς",
    "ȺⱥK",
    "日本語のテキスト",
    "e\u0301👩‍👩‍👧",
    "true",
    "No",
]
WORDS += ["\\x00z", "6ba7b810-9dad-11d1-80b4-00c04fd430c8", "a\tb\x01"]
SCALARS = [
    None,
    True,
    False,
    0,
    -12,
    2.5,
    3.5,
    1e21,
    1e-7,
    1.25e17,
    2**63,
    10**25,
    "12",
    'é\n"/\x1f',
    "2024-02-29",
]
PATHS = [
    "$",
    "$.a",
    "$.b",
    "$.a.b",
    "$.a[0]",
    "$[1]",
    "$.b[#-1]",
    "$[-2].a",
    '$."c d"',
    "a",
    "/a/0",
    "/b",
    "$.z",
]
UNITS = [
    "millisecond",
    "second",
    "minute",
    "hour",
    "day",
    "week",
    "month",
    "quarter",
    "year",
    "decade",
    "century",
]
EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)

TYPES = {
    "int": ["TINYINT", "SMALLINT", "INTEGER", "BIGINT"],
    "decimal": ["DECIMAL(4,1)", "DECIMAL(9,2)", "DECIMAL(18,4)", "DECIMAL(30,6)"],
    "float": ["FLOAT", "DOUBLE"],
    "bool": ["BOOLEAN"],
    "text": ["VARCHAR"],
    "json": ["JSON"],
    "date": ["DATE"],
    "time": ["TIMESTAMPTZ", "TIMESTAMP"],
    "uuid": ["UUID"],
    "binary": ["BLOB"],
}
NUMBERS = ["int", "decimal", "float"]
CASTS = {  # what is cast to each kind
    **{kind: [*NUMBERS, "bool", "text", "json"] for kind in [*NUMBERS, "bool"]},
    **{kind: ["date", "time", "text", "json"] for kind in ["date", "time"]},
    "text": list(TYPES),
    "json": ["int", "float", "bool", "date", "uuid", "json"],
    "uuid": ["text"],
    "binary": ["text", "uuid"],
}


def document(rng, depth=0):
    if depth > 2 or rng.random() < 0.25 * (depth + 1):
        return rng.choice(SCALARS)
    if rng.random() < 0.35:
        return [document(rng, depth + 1) for _ in range(rng.randrange(4))]
    return {name: document(rng, depth + 1) for name in rng.sample(["a", "b", "c d"], rng.randrange(1, 4))}


def json_text(rng):
    return json.dumps(document(rng), ensure_ascii=rng.random() < 0.5, indent=rng.choice([None, 1]))


def integer(rng, bits):
    top = 2 ** (bits - 1)
    return rng.choice([0, 1, -1, top - 1, -top, *(rng.randint(-n, n - 1) for n in (4, 9, 20, 1000, top))])


def decimal(rng, digits, scale):
    size = rng.choice(
        [0, 10**digits - 1, 25 * 10 ** (scale - 1), rng.randrange(10 ** rng.randint(1, digits))]
    )
    return Decimal(f"{rng.choice([size, -size])}e-{scale}")


def real(rng):
    edges = [0.0, -0.0, 0.5, 1.5, -2.5, 0.1, 1e16, 1e-5, 3e38, float("nan"), float("inf"), -float("inf")]
    return rng.choice(
        [rng.choice(edges), rng.uniform(-100, 100), rng.uniform(-1, 1) * 10 ** rng.randint(-8, 20)]
    )


def instant(rng, unit):
    micros = rng.choice([-1000, 0, *(rng.randint(-n, n) for n in (10**11, 10**15, 3 * 10**16))])
    return EPOCH + dt.timedelta(microseconds=micros - micros % unit)


def text(rng):
    return rng.choice([rng.choice(WORDS), rng.choice(NUMERALS), rng.choice(INSTANTS), json_text(rng)])


# name: kind, our type, Arrow's, DuckDB's, and a maker of values
COLUMNS = {
    "i": ("int", "int32", pa.int32(), "INTEGER", lambda rng: integer(rng, 32)),
    "l": ("int", "int64", pa.int64(), "BIGINT", lambda rng: integer(rng, 64)),
    "f": ("float", "float32", pa.float32(), "FLOAT", real),
    "d": ("float", "float64", pa.float64(), "DOUBLE", real),
    "m": ("decimal", "decimal(9,2)", pa.decimal128(9, 2), "DECIMAL(9,2)", lambda rng: decimal(rng, 9, 2)),
    "n": ("decimal", "decimal(18,4)", pa.decimal128(18, 4), "DECIMAL(18,4)", lambda rng: decimal(rng, 18, 4)),
    "w": ("decimal", "decimal(38,6)", pa.decimal128(38, 6), "DECIMAL(38,6)", lambda rng: decimal(rng, 38, 6)),
    "b": ("bool", "bool", pa.bool_(), "BOOLEAN", lambda rng: rng.random() < 0.5),
    "s": ("text", "utf8", pa.string(), "VARCHAR", text),
    "t": ("text", "utf8", pa.string(), "VARCHAR", lambda rng: rng.choice(WORDS + NUMERALS)),
    "j": ("json", "json", pa.string(), "JSON", json_text),
    "dt": ("date", "date", pa.date32(), "DATE", lambda rng: instant(rng, 1).date()),
    "ms": ("time", "timestamp_ms", pa.timestamp("ms", "UTC"), "TIMESTAMPTZ", lambda rng: instant(rng, 1000)),
    "us": ("time", "timestamp_us", pa.timestamp("us", "UTC"), "TIMESTAMPTZ", lambda rng: instant(rng, 1)),
    "u": ("uuid", "uuid", pa.string(), "UUID", lambda rng: str(uuid.UUID(int=rng.getrandbits(128)))),
    "x": ("binary", "binary", pa.binary(), "BLOB", lambda rng: rng.randbytes(rng.randrange(4))),
}


def random_rows(rng, count):
    """The columns above, and `id`, which numbers the rows."""
    columns = {
        name: pa.array([None if rng.random() < 0.1 else make(rng) for _ in range(count)], arrow)
        for name, (_, _, arrow, _, make) in COLUMNS.items()
    }
    return pa.table({"id": range(count), **columns})


def quote(value):
    return "'" + value.replace("'", "''") + "'"


def try_casts(template):
    return re.sub(r"\bCAST\(", "TRY_CAST(", template)


def our_text(template):
    """In a template, « and » enclose what can fail."""
    return try_casts(template).replace("«", "TRY(").replace("»", ")")


def duckdb_query(template, table):
    """Each TRY gets a projection of its own, since DuckDB 1.5 can crash on one inside another expression."""
    text = try_casts(template)
    while step := re.search("«([^«»]*)»", text):
        name = f"v{len(table)}"
        table = f"(SELECT *, TRY({step[1]}) AS {name} FROM {table})"
        text = text[: step.start()] + name + text[step.end() :]
    return f"SELECT {text} FROM {table} ORDER BY id"


class Generator:
    """expression(kind, depth) gives a template."""

    def __init__(self, rng):
        self.rng = rng

    def leaf(self, kind):
        rng = self.rng
        literals = {
            "int": ["0", "1", "2", "-1", "7", "-3", "1000", "2147483647", "3000000000"],
            "decimal": ["0.5", "-2.50", "100.125", ".1"],
            "float": ["1e0", "-2.5e0", "1e-3"],
            "bool": ["true", "FALSE"],
            "text": [quote(word) for word in WORDS],
            "date": ["DATE '1969-07-20'"],
            "time": ["TIMESTAMPTZ '2001-02-03 04:05:06.789+02'"],
        }
        if kind in literals and rng.random() < 0.25:
            return f"({rng.choice(literals[kind])})"
        return rng.choice([name for name, (own, *_) in COLUMNS.items() if own == kind])

    def expression(self, kind, depth):
        if depth == 0:
            return self.leaf(kind)
        forms = [*self.forms_of_any_kind(kind), *self.own_forms(kind) * 2]

        def expand(match):
            return self.expression(self.rng.choice(match[1].split("|")), self.rng.randrange(depth))

        return re.sub(r"<([a-z|]+)>", expand, self.rng.choice(forms))

    def forms_of_any_kind(self, kind):
        rng = self.rng
        word = rng.choice(["CAST", "TRY_CAST"])
        # coalesce hides a literal, whose failing cast would be refused.
        cast = f"{word}(coalesce(<{'|'.join(CASTS[kind])}>) AS {rng.choice(TYPES[kind])})"
        return [
            cast,
            cast,
            f"coalesce(<{kind}>, NULL, <{kind}>)",
            f"CASE WHEN <bool> THEN <{kind}> WHEN <bool> THEN <{kind}> END",
            f"CASE <int> WHEN 0 THEN <{kind}> WHEN <int> THEN NULL ELSE <{kind}> END",
        ]

    def own_forms(self, kind):
        rng = self.rng
        alike = rng.choice(
            ["int", "int|decimal", "int|float", "decimal|float", "date|time", "text", "bool", "uuid"]
        )
        negated, path = rng.choice(["", "NOT "]), quote(rng.choice(PATHS))
        sign, exact = rng.choice(["+", "-", "*", "/", "//", "%"]), rng.choice("+-*%")
        return {
            "int": [
                f"«<int> {sign.replace('/', '//')[:2]} <int>»",
                "«-<int>»",
                "length(<text|json>)",
                "«<date> - <date>»",
            ],
            "decimal": [f"«<decimal> {exact} <int|decimal>»", f"«<int> {exact} <decimal>»", "«-<decimal>»"],
            "float": [
                f"«<float> {sign} <int|decimal|float>»",
                "«<int|decimal> / <int|decimal>»",
                "«-<float>»",
            ],
            "bool": [
                f"«<{alike}> {rng.choice(['=', '<>', '!=', '<', '<=', '>', '>='])} <{alike}>»",
                f"(<bool> {rng.choice(['AND', 'OR'])} {negated}<bool>)",
                f"(<{'|'.join(TYPES)}> IS {negated}NULL)",
                f"(<int> {negated}IN (<int>, 1, {rng.choice(['NULL', '0'])}))",
                f"(<text> {negated}IN (<text>, 'a'))",
                f"(<int|float> {negated}BETWEEN <int> AND <int|float>)",
            ],
            "text": [
                f"{rng.choice(['lower', 'UPPER'])}(<text>)",
                f"«substr(<text>, {rng.randint(-9, 9)}{rng.choice(['', ', <int>', ', -2', ', 3'])})»",
                "«substr(<text>, <int>, <int>)»",
                f"concat(<text>, <{'|'.join(TYPES)}>, NULL)",
                f"(<text> || <{'|'.join(TYPES)}>)",
                f"«json_extract_string(<text|json>, {path})»",
            ],
            "json": [f"«json_extract(<text|json>, {path})»", f"json_extract(j, {path})"],
            "date": ["(<date> + 40)", "(<date> - length(t)::INTEGER)"],
            "time": [f"date_trunc('{rng.choice(UNITS)}', <date|time>)"],
        }.get(kind, [])
