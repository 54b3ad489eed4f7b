"""Generated queries for each tenant, against DuckDB over plain tables of that tenant's rows."""

import datetime as dt
import os
import random
import re

import pytest

from support.sql import NAMES, NOBODY, SIZES, URLS, judge, moment, tuples

pytestmark = pytest.mark.usefixtures("each_duckdb")

ROUNDS = int(os.environ.get("SQL_TEST_ROUNDS", "0"))


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


class Generator:
    def __init__(self, seed):
        self.draw = random.Random(seed)

    def pick(self, *choices):
        return self.draw.choice(choices)

    def time(self):
        when = moment(self.draw)
        elsewhere = when.astimezone(dt.timezone(dt.timedelta(hours=-7)))
        spellings = [
            f"{when:%Y-%m-%d %H:%M:%S.%f}",
            when.isoformat().replace("+00:00", "Z"),
            elsewhere.isoformat(),
        ]
        spellings += [str(when.date())] * 3 * (when.time() == dt.time())
        return f"«{self.pick(*spellings)}»"

    def day(self):
        return f"DATE '{moment(self.draw).date()}'"

    def name(self):
        return self.pick(*(f"«{name}»" for name in [*NAMES, "nobody"]), "NULL")

    def org(self):
        return self.pick("1", "2", "3", "7", "2.0", "2.5", "NULL", "«3»", "«03»")

    def comparison(self):
        return self.pick("=", "<>", "<", "<=", ">", ">=")

    def atom(self, t):
        names = ", ".join(self.name() for _ in range(self.draw.randint(1, 12)))
        return self.pick(
            f"{t}.who = {self.name()}",
            f"{t}.who IN ({names})",
            f"{t}.who NOT IN ({names})",
            f"{t}.who = 'ANN' COLLATE NOCASE",
            f"{t}.who IN (SELECT who FROM people WHERE plan = 'pro')",
            f"{t}.who = (SELECT max(who) FROM people WHERE who < {self.name()})",
            f"{t}.who IN (SELECT unnest([{names}]::VARCHAR[]))",
            f"{t}.who > 'b'",
            f"{t}.who IN [{self.name()}, 'bob']",
            f"{t}.who COLLATE NOCASE IN ({names})",
            f"{t}.who IS NOT DISTINCT FROM {self.name()}",
            f"({t}.who IN ({names})) IS NULL",
            f"{t}.ts::DATE {self.comparison()} {self.day()}",
            f"{t}.ts {self.comparison()} {self.day()} + 1",
            f"{t}.ts + INTERVAL 5 HOUR {self.comparison()} {self.day()}",
            f"{t}.ts::TIMESTAMP {self.comparison()} {self.day()}",
            f"date_trunc('day', {t}.ts) {self.comparison()} {self.day()}",
            f"({t}.ts AT TIME ZONE 'Asia/Tokyo')::DATE = {self.day()}",
            f"(coalesce({t}.n, 0), {t}.who) IN (SELECT length(who), who FROM people)",
            f"{t}.org = {self.org()}",
            f"{t}.org IN ({self.org()}, {self.org()})",
            f"{t}.ts {self.comparison()} {self.time()}",
            f"{self.time()} {self.comparison()} {t}.ts",
            f"{t}.ts BETWEEN {self.time()} AND {self.time()}",
            f"{t}.ts IN ({self.time()}, {self.time()})",
            f"{t}.ts {self.comparison()} (SELECT max(joined) FROM people)",
            f"{t}.n {self.comparison()} {self.draw.randint(-1, 6)}",
            f"{t}.x = {t}.n",
            f"{t}.price {self.comparison()} {self.draw.randint(0, 20000) / 100}",
            f"{t}.url LIKE {quoted(self.pick('/a%', '%B', '/_', '%é%'))}",
            f"{t}.url LIKE '%!%' ESCAPE '!'",
            f"{t}.url = {quoted(self.pick(*URLS))}",
            f"{t}.{self.pick('n', 'url', 'price')} IS NULL",
            f"{t}.ok",
        )

    def condition(self, t="e", depth=2):
        if depth == 0 or self.draw.random() < 0.3:
            return self.atom(t)
        left, right = self.condition(t, depth - 1), self.condition(t, depth - 1)
        return self.pick(
            f"{left} AND {right}", f"{left} AND {right}", f"({left} OR {right})", f"NOT ({left})"
        )

    def some(self, *choices):
        return ", ".join(self.draw.sample(choices, self.draw.randint(1, 3)))

    def values(self):
        return self.some(
            *("e.who", "e.ts", "e.n", "e.x", "e.price", "e.url", "e.ok", "e.org", "e.n * 2 + e.id"),
            *("replace(e.url, 'a', 'éé')", "instr(e.url, 'x')", "trim(e.url, '/é1')", "coalesce(e.price, 0)"),
            "CASE WHEN e.ok THEN e.who ELSE e.url END",
        )

    def aggregates(self):
        return self.some(
            *("count(*)", "count(e.n)", "count(DISTINCT e.who)", "sum(e.n)", "sum(e.x)", "sum(e.price)"),
            *("avg(e.price)", "min(e.ts)", "max(e.ts)", "max(e.price)", "min(e.url)", "count(DISTINCT e.ts)"),
            f"sum(e.price) FILTER (WHERE {self.atom('e')})",
        )

    def group(self):
        return self.pick(
            "e.who", "e.n", "e.url", "e.ok", "e.ts", "e.org", "e.price", "e.ts::DATE", "hour(e.ts)"
        )

    def having(self):
        return self.pick(
            "count(*) > 1",
            f"max(e.ts) {self.comparison()} {self.time()}",
            f"sum(e.price) > {self.draw.randint(0, 900)}.005",
        )

    def link(self):
        links = ["p.who = e.who", "p.who = e.who AND p.org = e.org", "p.joined = e.ts", "e.n = length(p.who)"]
        links += [
            "p.who = e.who AND p.plan = 'pro'",
            "p.org = e.org AND p.who = 'cy'",
            "e.org = length(p.who)",
        ]
        links += ["e.who = p.who AND e.ts > p.joined", "(e.who = p.who OR e.ts = p.joined)"]
        return self.pick(*links)

    def query(self):
        """A statement, and whether it fixes the order of its rows."""
        where, join = self.condition(), self.pick("JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN")
        order = f"{self.pick('e.ts', 'e.price', 'e.who')} {self.pick('ASC', 'DESC')}, e.id"
        narrower = self.atom("e")
        if "SELECT" in narrower:  # DuckDB takes no subquery in an outer join
            narrower = "e.ok"
        sql = self.pick(
            f"SELECT {self.values()} FROM events e WHERE {where}",
            f"SELECT * FROM events e WHERE {where} ORDER BY {order} LIMIT 7 OFFSET {self.draw.randint(0, 2)}",
            f"SELECT {self.aggregates()} FROM events e WHERE {where}",
            f"SELECT {self.group()}, {self.aggregates()} FROM events e WHERE {where} GROUP BY 1",
            f"SELECT {self.group()}, {self.aggregates()} FROM events e GROUP BY 1 HAVING {self.having()}",
            f"SELECT p.plan, {self.aggregates()} FROM events e {join} people p ON {self.link()} "
            f"WHERE {where} GROUP BY 1",
            f"SELECT p.who, p.org, e.id FROM people p {join} events e ON {self.link()} AND {narrower}",
            f"SELECT p.who, (SELECT max(e.ts) FROM events e WHERE {self.link()} AND {self.atom('e')}) "
            "FROM people p",
            f"SELECT p.who FROM people p WHERE NOT EXISTS (SELECT 1 FROM events e WHERE {self.link()})",
            f"SELECT count(*), sum(f.n) FROM events e JOIN events f USING (who, n) WHERE {self.atom('f')}",
            f"SELECT e.id, sum(e.price) OVER (PARTITION BY e.who ORDER BY e.ts, e.id ROWS 2 PRECEDING), "
            f"lag(e.ts) OVER (ORDER BY e.id) FROM events e WHERE {where}",
            f"SELECT e.who, e.ts FROM events e WHERE {where} {self.pick('UNION', 'EXCEPT', 'UNION ALL')} "
            "SELECT who, joined FROM people",
            f"WITH seen AS (SELECT e.who, max(e.ts) AS latest FROM events e WHERE {where} GROUP BY 1) "
            f"SELECT min(latest), count(*) FROM seen WHERE latest {self.comparison()} {self.time()}",
            f"WITH c AS (FROM events) SELECT e.id FROM c e WHERE {where} UNION ALL "
            f"SELECT f.id FROM c f WHERE {self.atom('f')}",
            f"SELECT e.id FROM (FROM events ORDER BY id LIMIT 50) e WHERE {where}",
            f"SELECT e.id FROM (SELECT * EXCLUDE (who, url), url AS who, who AS url FROM events) e "
            f"WHERE {where}",
            f"SELECT e.id, e.r FROM (SELECT *, row_number() OVER (ORDER BY id) r FROM events) e "
            f"WHERE {where}",
            f"SELECT count(*) FROM people WHERE coalesce(joined, (SELECT min(ts) FROM events)) "
            f"> {self.time()}",
        )
        return sql, " OFFSET " in sql


def comparable(rows, ordered):
    def settle(value):
        if isinstance(value, dt.datetime):
            return value.replace(tzinfo=value.tzinfo or dt.UTC).astimezone(dt.UTC)
        return round(value + 3.1e-9, 6) + 0.0 if isinstance(value, int | float) else value

    settled = [tuple(map(settle, row)) for row in rows]
    return settled if ordered else sorted(settled, key=repr)


@pytest.mark.parametrize("org", [*SIZES, NOBODY, None])
def test_generated_queries(tenants, tenant_rows, org):
    """Text between « and » is a literal, or in every other statement a parameter."""
    own = {name: [row for row in rows if org in (None, row["org"])] for name, rows in tenant_rows.items()}
    rounds, answered = ROUNDS or (150 if org in (1, None) else 20), 0
    with judge(own) as ask:
        for seed in range(rounds):
            text, ordered = Generator(f"{org}/{seed}").query()
            params = re.findall("«(.*?)»", text) if seed % 2 else []
            sql = re.sub("«(.*?)»", "?" if params else lambda found: quoted(found[1]), text)
            expected = ask(sql, params)
            found = tuples(tenants.sql(sql, params, namespace=... if org is None else org))
            assert comparable(found, ordered) == comparable(expected, ordered), (sql, params)
            answered += len(expected) > 1
    assert answered > rounds / 5 or org not in (1, None)
