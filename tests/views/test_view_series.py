"""Seeded series of every job, some killed, after each of which every view equals its query run afresh."""

import concurrent.futures
import datetime as dt
import random
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.upkeep import NOW, parts
from support.views import TENANTS, USERS, VIEWS, as_table, check_views, create_source, create_views, draw_rows


class Series:
    def __init__(self, cli, site, lake, seed):
        self.cli, self.site, self.lake, self.rng = cli, site, lake, random.Random(seed)
        self.rows, self.made, self.views = [], 0, []
        placement = ["by_size", "packed", "separated"][seed % 3]
        self.settings = {"l0_fanout": 2, "fanout": 2, "placement": placement}
        create_source(lake, retention="30d", **self.settings)

    def drop_rows(self, gone):
        self.rows = [row for row in self.rows if not gone(row)]

    def draw(self):
        rows = draw_rows(
            self.rng, self.rng.randrange(1, 30), self.made, self.rng.choice([[0], [0, 1, 20, 40, None]])
        )
        self.made += len(rows)
        self.rows += rows
        return as_table(rows)

    def ingest(self):
        self.lake.commit("events", self.draw())

    def replace(self):
        """A user's commit that deletes a part, perhaps for other rows."""
        for part in self.rng.sample(found := parts(self.lake), min(len(found), 1)):
            numbers = set(pq.read_table(part["path"])["n"].to_pylist())
            self.drop_rows(lambda row: row["n"] in numbers)  # noqa: B023
            with self.lake.begin("events", base=self.lake.parts("events")["seq"]) as commit:
                commit.remove([part["id"]])
                if self.rng.random() < 0.5:
                    commit.add(self.draw())

    def erase(self):
        tenant, user = self.rng.choice(TENANTS), self.rng.choice([*USERS, None])
        self.lake.erase("events", namespace=tenant, key=... if user is None else user)
        self.drop_rows(lambda row: row["org"] == tenant and user in (None, row["user"]))

    def shorten(self):
        tenant = self.rng.choice(TENANTS)
        self.lake.set_retention("events", tenant, "10d")
        self.expire()
        self.drop_rows(lambda row: row["org"] == tenant and older(row, 10))
        self.lake.set_retention("events", tenant, None)

    def expire(self):
        self.lake.expire()
        self.drop_rows(lambda row: older(row, 30))

    def compact(self):
        self.expire()
        assert self.lake.compact(self.rng.choice([None, "events"]), final=self.rng.random() < 0.3)["ok"]

    def collect(self):
        self.expire()
        self.lake.gc(grace=0, reconcile=True)

    def materialize(self):
        assert self.lake.materialize(self.rng.choice([None, *self.views]))["ok"]

    def declare(self):
        name = self.rng.choice(list(VIEWS))
        if name in self.views:
            self.lake.drop_table(name)
        else:
            self.views.append(name)
        create_views(self.lake, [name], **self.settings)

    def crash(self):
        """Two workers, killed once the store has some more objects, or once the first ends."""
        self.expire()
        jobs = [["materialize"], self.rng.choice([["materialize"], ["compact"], ["compact", "--final"]])]
        wanted = len(self.site.objects()) + self.rng.randrange(1, 8)
        running = [
            subprocess.Popen(self.cli.command(*job, "--lake", self.site.location), stdout=subprocess.DEVNULL)
            for job in jobs
        ]
        while len(self.site.objects()) < wanted and running[0].poll() is None:
            pass
        for process in running:
            process.kill()
        assert all(process.wait() in (0, -9) for process in running)


def older(row, days):
    return row["timestamp"] is not None and row["timestamp"] < NOW - dt.timedelta(days=days)


WEIGHTS = {"ingest": 7, "materialize": 4, "compact": 3, "erase": 2, "replace": 2, "crash": 2, "collect": 2}
WEIGHTS |= {"shorten": 1, "expire": 1, "declare": 1}


@pytest.mark.parametrize(
    "seed", [1, 2, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(3, 30))]
)
def test_views_equal_their_queries_after_any_series(cli, site, managed, seed):
    series = Series(cli, site, managed, seed)
    series.ingest()
    while len(series.views) < 3:
        series.declare()
    for step, job in enumerate(series.rng.choices(list(WEIGHTS), list(WEIGHTS.values()), k=50)):
        getattr(series, job)()
        check_views(
            managed, series.rows, series.views, [series.rng.choice(TENANTS)], f"after {job}, step {step}"
        )

    series.expire()
    managed.materialize()
    managed.compact(final=True)
    managed.gc(grace=0, reconcile=True)
    with site.open() as newcomer:
        check_views(newcomer, series.rows, series.views)
    assert managed.backlog()["view_partitions_behind"] == 0
    assert managed.pending_erasures() == []
    assert len(site.objects()) == 2 * sum(table["num_parts"] for table in managed.tables())


def test_workers_side_by_side_count_each_row_once(site, managed):
    rng, rows = random.Random(7), []
    create_source(managed, l0_fanout=2)
    create_views(managed, l0_fanout=2)

    def work(job):
        with site.open() as lake:
            return getattr(lake, job)()["ok"]

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for round in range(6):
            jobs = [
                pool.submit(work, job) for job in ("materialize", "materialize", "materialize", "compact")
            ]
            rows += (new := draw_rows(rng, 40, len(rows), days=(0, 1)))
            managed.commit("events", as_table(new))
            check_views(managed, rows, tenants=[], note=f"in round {round}")
            assert all(job.result() for job in jobs)
    managed.materialize()
    stored = [pq.read_table(part["path"])["events"] for part in parts(managed, "whole")]
    assert sum(pa.chunked_array(stored).to_pylist()) == len(rows)
