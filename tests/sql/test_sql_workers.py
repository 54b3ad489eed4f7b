"""The worker processes: whom they serve, what they can reach, and how they end."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest

import needle
from support.daemon import eventually
from support.paths import BUILD_DIR
from support.sql import tuples

pytestmark = pytest.mark.usefixtures("each_duckdb")

FOREVER = "SELECT count(*) FROM range(1000000000000000) a WHERE hash(a.range) = 0"
QUERIES_SO_FAR = "SELECT current_connection_id()"


@pytest.fixture
def lake(tmp_path):
    needle.init_lake(tmp_path)
    with needle.open_lake(tmp_path) as opened:
        opened.create_table("t", "org:int64,n:int64", packing_key="org", tenant_scoped=True)
        opened.commit("t", pa.table({"org": [n % 4 for n in range(400)], "n": range(400)}))
        yield opened


def status(pid):
    """Empty for a process that is gone."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return {}
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def children(pid):
    found = {int(name): status(name) for name in os.listdir("/proc") if name.isdigit()}
    ours = [child for child, facts in found.items() if facts.get("PPid") == str(pid)]
    return [child for child in ours if found[child]["Name"].startswith("needle-sql")]


def is_dead(pid):
    return status(pid).get("State", "Z")[0] in "ZX"


def test_queries_at_once_each_see_their_own_tenant_whatever_befalls_the_others(lake):
    def turn(number):
        if number % 5 == 4:
            with pytest.raises(needle.NeedleError, match="time limit"):
                lake.sql(FOREVER, timeout=0.05)
        org = number % 4
        rows = lake.sql("SELECT list(DISTINCT org), sum(n) FROM t", namespace=org)
        return tuples(rows) == [([org], sum(range(org, 400, 4)))]

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(turn, range(24)))


def test_a_worker_stays_warm_for_its_scope_and_serves_no_other(lake, tenants):
    def count(source=lake, **options):
        return tuples(source.sql(QUERIES_SO_FAR, **options))[0][0]

    first, *later = (count(namespace=1) for _ in range(5))
    assert later == [first + 1, first + 2, first + 3, first + 4]
    scopes = [
        {"namespace": 1},
        {"namespace": 1, "tables": ["t"]},
        {"namespace": 1, "key": "1"},
        {"all": True},
    ]
    others = [count(scope=needle.Scope(**claims)) for claims in scopes]
    others += [count(), count(namespace=2), count(tenants, scope=needle.Scope(namespace=1, tables=["t"]))]
    assert max(others) <= first + 1  # a worker that was forked ahead has warmed up once
    assert count(namespace=1) == first + 5


def test_workers_draw_different_random_numbers(lake):
    drawn = [tuples(lake.sql("SELECT random(), uuid(), uuidv7()", namespace=org))[0] for org in range(6)]
    assert [len(set(column)) for column in zip(*drawn, strict=True)] == [6, 6, 6]


def test_the_pool_is_bounded(lake):
    def descriptors_after(tenants):
        for org in tenants:
            lake.sql("FROM t", namespace=org)
        return len(os.listdir("/proc/self/fd"))

    assert descriptors_after(range(30)) == descriptors_after(range(30, 90))
    (server,) = children(os.getpid())
    eventually(lambda: len(children(server)) <= 19)


def test_a_worker_is_sandboxed_and_inherits_nothing(serve, lake, tmp_path):
    daemon = serve("--lake", tmp_path, "--sql-memory-mb", 64, env={"AWS_SECRET_ACCESS_KEY": "swordfish"})
    assert children(daemon.process.pid) == []
    assert daemon.sql("SELECT sum(n) AS s FROM t").json()["columns"] == {"s": [sum(range(400))]}
    (server,) = children(daemon.process.pid)
    (worker,) = children(server)
    for pid in (server, worker):
        facts = status(pid)
        assert (facts["Seccomp"], facts["NoNewPrivs"], int(facts["CapPrm"], 16)) == ("2", "1", 0)
        assert Path(f"/proc/{pid}/environ").read_bytes() == b""
        opened = sorted(os.readlink(path).split(":")[0] for path in Path(f"/proc/{pid}/fd").iterdir())
        assert opened == ["/dev/null"] * 3 + ["socket"]
    limits = Path(f"/proc/{worker}/limits").read_text().splitlines()
    (data,) = (line.split()[3] for line in limits if line.startswith("Max data size"))
    assert 96 << 20 < int(data) < 256 << 20


def test_a_killed_worker_costs_one_query(serve, lake, tmp_path):
    daemon, replies = serve("--lake", tmp_path), []
    daemon.sql("SELECT 1").json()
    (server,) = children(daemon.process.pid)
    (worker,) = children(server)
    running = threading.Thread(target=lambda: replies.append(daemon.sql(FOREVER)))
    ticks = lambda: int(Path(f"/proc/{worker}/stat").read_text().split()[13])  # noqa: E731
    running.start()
    eventually(lambda: ticks() > 10)
    os.kill(worker, signal.SIGKILL)
    running.join()
    assert replies[0].status >= 500 and b"crashed or was killed" in replies[0].body

    for victims in (lambda: children(server), lambda: [server]):  # while they wait, they cost none
        assert daemon.sql("FROM t", namespace_id=1).json()["row_count"] == 100
        workers = children(server)
        for pid in victims():
            os.kill(pid, signal.SIGKILL)
        eventually(lambda workers=workers: all(map(is_dead, workers)))
    assert daemon.sql("FROM t", namespace_id=1).json()["row_count"] == 100


def test_workers_die_with_their_program(lake, tmp_path):
    with subprocess.Popen([BUILD_DIR / "bin/needle", "sql", "--lake", tmp_path, "--sql", FOREVER]) as program:
        (server,) = eventually(lambda: children(program.pid))
        (worker,) = eventually(lambda: children(server))
        program.kill()
    eventually(lambda: is_dead(server) and is_dead(worker))


PROGRAM = """
import os, signal, sys, needle
def count():
    with needle.open_lake(sys.argv[1]) as lake:
        print(len(lake.sql("FROM t", namespace=1)), flush=True)
count()
if child := os.fork():
    assert os.waitpid(child, 0)[1] == 0
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
count()
"""


@pytest.mark.unsanitized
def test_a_program_may_fork_and_ignore_its_children(lake, tmp_path):
    command = [sys.executable, "-W", "ignore", "-c", PROGRAM, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout.split(), done.stderr) == (0, ["100"] * 3, "")
