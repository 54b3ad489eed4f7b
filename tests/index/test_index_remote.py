"""An index whose root is on an object store: its mirror, and writers that race."""

import shutil
import subprocess

import numpy as np
import pytest

ROWS = 150_000


def use(service, monkeypatch):
    for name, value in service.env().items():
        if value is not None:
            monkeypatch.setenv(name, value)


@pytest.fixture
def remote(lake, service, monkeypatch, private_cache):
    """The lake stays local, so that every request is for the index."""
    use(service, monkeypatch)
    lake.index = f"{service.uri}/idx"
    lake.write("a.parquet", {"k": np.arange(ROWS), "v": np.arange(ROWS) * 2})
    lake.build()
    shutil.rmtree(private_cache)
    service.log.clear()
    return lake


def fetched(service):
    """Bytes asked for in ranges since the last call."""
    spans = [r.headers["Range"].removeprefix("bytes=").split("-") for r in service.log if r.headers["Range"]]
    service.log.clear()
    return sum(int(last) + 1 - int(first) for first, last in spans)


def stored(service, kind):
    return {key: item for key, item in service.objects.items() if key.endswith(kind)}


def test_the_mirror_fills_as_it_is_needed(remote, service):
    (fragment,) = stored(service, ".fragment").values()
    assert remote.values("77") == [154]
    assert 0 < fetched(service) < len(fragment.data) / 3
    assert remote.values("77") == [154]
    assert [request.path.rsplit("/")[-1] for request in service.log] == ["registry.json"]

    remote.rows("1", "--full-index")
    fetched(service)
    keys = range(0, ROWS, 997)
    assert remote.values(*keys, "--", "-1") == [2 * key for key in keys]
    assert fetched(service) == 0


def test_processes_share_a_mirror(remote):
    keys = range(0, ROWS, 2003)
    command = remote.cli.command("query", *keys, "--index", remote.index, "--format", "csv", "--columns", "v")
    readers = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(4)]
    for reader in readers:
        assert reader.communicate()[0].split()[1:] == [b"%d" % (2 * key) for key in keys]


def test_a_damaged_mirror_heals_and_an_unusable_one_is_not_needed(remote, private_cache):
    remote.rows("1", "--full-index")
    (path,) = private_cache.rglob("*.fragment")
    data = bytearray(path.read_bytes())
    data[::1000] = bytes(byte ^ 1 for byte in data[::1000])
    path.write_bytes(data[: len(data) // 2])
    assert remote.values("77") == [154]
    assert remote.values("77", env={"XDG_CACHE_HOME": "/dev/null/cache"}) == [154]


def test_damage_in_the_store_is_found_behind_a_sound_mirror(remote, service, private_cache):
    remote.rows("1", "--full-index")
    ((key, fragment),) = stored(service, ".fragment").items()
    data = bytearray(fragment.data)
    data[len(data) // 2] ^= 1
    service.add(key, bytes(data))
    assert [problem["error"] for problem in remote.json("verify", "--deep", status=1)["problems"]] == [
        "corrupt"
    ]
    shutil.rmtree(private_cache)
    assert key in remote.fails("query", "1", "--full-index")


def test_old_objects_leave_the_store_and_the_mirror(remote, service, private_cache):
    remote.write("b.parquet", {"k": [77], "v": [1]})
    for command in (["index"], ["compact"], ["forget", "--key", "5"]):
        remote.json(*command)
    assert remote.values("77", "5") == [154, 1]
    assert len(stored(service, ".fragment")) == len(list(private_cache.rglob("*.fragment"))) == 1


@pytest.mark.parametrize("moment", [".fragment", ".state", "registry.json"])
def test_the_loser_of_a_race_exits_75(remote, service, moment):
    """Another writer publishes, and sweeps, just after the loser's first writes, or just before its last."""

    def overtake(request, answer):
        reply = None if moment == "registry.json" else answer()
        remote.json("forget", "--key", "77", env={"XDG_CACHE_HOME": "/dev/null/cache"})
        return reply or answer()

    remote.write("b.parquet", {"k": [77, 78], "v": [1, 2]})
    service.fault(overtake, when=lambda request: request.method == "PUT" and request.path.endswith(moment))
    assert "another writer" in remote.fails("index", status=75)
    assert remote.values("77", "78") == [156]
    remote.json("index")
    assert remote.values("77", "78") == [156, 2]
    assert len(stored(service, ".fragment")) == 2


def test_a_lake_on_the_store(lake, s3, monkeypatch):
    use(s3, monkeypatch)
    for v, name in enumerate(["d=1/a.parquet", "d=2/b", "_temporary/c.parquet"]):
        lake.write(name, {"k": ["x"], "v": [v]})
    root = s3.add_folder(lake.lake, "lake")
    s3.add("lake/d=1/", b"")
    for data, values in [("", [0, 1]), ("/*/*.parquet", [0]), ("/d=2/b", [1]), ("/d=1/a.parquet", [0])]:
        lake.json("index", "--data", root + data, "--key-column", "k")
        assert [(row["v"], row["d"]) for row in lake.rows("x")] == [(v, v + 1) for v in values]
    assert "does not exist" in lake.fails("index", "--data", root + "/d=3")
    s3.add("lake/_delta_log/0.json", b"{}")
    for data in ("", "/d=1", "/*/*", "/d=1/*", "*/d=1/*"):
        assert "Delta" in lake.fails("index", "--data", root + data)


def test_an_http_root_is_refused_before_any_work(lake, s3):
    lake.index = f"{s3.endpoint}/idx"
    assert "cannot be written over HTTP" in lake.build_fails()
    assert not s3.log


@pytest.fixture
def careless(lake, s3, monkeypatch):
    """A lake whose index lies on a server that ignores the conditions of a PUT."""
    use(s3, monkeypatch)
    s3.check_conditions = lambda request, key: None
    lake.index = f"{s3.uri}/idx"
    lake.write("a.parquet", {"k": [1, 2], "v": [10, 20]})
    return lake


@pytest.mark.parametrize("first", [True, False], ids=["first build", "update"])
@pytest.mark.parametrize("moment", [".state", "registry.json"])
def test_a_race_on_a_server_that_ignores_conditions_has_one_winner(careless, s3, moment, first):
    def overtake(request, answer):
        rival.append(careless.run("index", *careless.arguments(), status=None))
        return answer()

    if not first:
        careless.build()
    careless.write("b.parquet", {"k": [2], "v": [21]})
    rival = []
    s3.fault(overtake, when=lambda request: request.method == "PUT" and request.path.endswith(moment))
    ours = careless.run("index", *careless.arguments(), status=None)
    assert sorted([ours.returncode, rival[0].returncode]) == [0, 75]
    assert ("ignores conditional writes" in rival[0].stderr) == (moment == "registry.json")
    assert careless.values("1", "2") == [10, 20, 21]
    assert careless.json("verify", "--deep")["ok"]
    assert not stored(s3, ".plan")


def test_a_killed_writer_holds_such_a_server_only_for_a_while(careless, s3):
    careless.build()
    s3.add("idx/fragments/000002-00000000000000ff.state", b"left")
    assert "5 minutes" in careless.fails("forget", "--key", "1", status=75)
    listed = s3.listed
    earlier = {"LastModified": "2023-12-31T23:50:00.000Z"}
    s3.listed = lambda item: listed(item) | (earlier if item.data == b"left" else {})
    careless.json("forget", "--key", "1")
    assert careless.values("1", "2") == [20]


@pytest.mark.parametrize("data", ["t/a.parquet", "t/*.parquet", "t/x7", "t/x7/b.parquet", "*/*.parquet"])
def test_files_of_an_unpartitioned_table_on_a_store_are_refused(lake, s3, monkeypatch, data):
    use(s3, monkeypatch)
    content = lake.write("a.parquet", {"k": ["x"]}).read_bytes()
    for name in ("plain/a.parquet", "t/a.parquet", "t/x7/b.parquet"):
        s3.add(name, content)
    s3.add("t/_delta_log/0.json", b"{}")
    assert "Delta" in lake.fails("index", "--data", f"{s3.uri}/{data}", "--key-column", "k")
    assert lake.json("index", "--data", f"{s3.uri}/p*/*.parquet", "--key-column", "k")["num_files"] == 1
