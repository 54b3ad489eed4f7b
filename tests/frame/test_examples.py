"""The examples, built as a user would build them: against an installed tree, which has been moved."""

import json
import os
import shutil
import subprocess
import time
import urllib.error
import urllib.request

import pyarrow.dataset as ds
import pytest

from support.daemon import Daemon
from support.installed import COUNT, check_sql, count_with_sql
from support.minio import free_port
from support.paths import BUILD_DIR, SOURCE_DIR

pytestmark = pytest.mark.unsanitized

EXAMPLES = SOURCE_DIR / "examples"
LAKE = EXAMPLES / "lake"
SQL_PROGRAM = SOURCE_DIR / "tests/frame/sql_program.c"
KEY = "user_00000042"


def run(*command, status=0, cwd=None, **env):
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env={**os.environ, **env})
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout if status == 0 else done.stderr


def links_shared_library(program):
    return "[libneedle.so.1]" in run("readelf", "-d", program)


@pytest.fixture(scope="module")
def tracks():
    found = ds.dataset(LAKE).to_table(filter=ds.field("user_id") == KEY)["track_uri"].to_pylist()
    assert found
    return found


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    for component in ("runtime", "development", "programs"):
        run("cmake", "--install", BUILD_DIR, "--component", component, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def index(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample") / "idx"
    cli("index", "--data", LAKE, "--index", folder, "--key-column", "user_id")
    return folder


def test_the_installed_programs_answer_sql(prefix, index, tracks):
    check_sql(prefix, prefix / "bin/needle", [prefix / "bin/needled"], index, KEY, len(tracks))


def test_a_link_to_the_program_answers_sql(prefix, index, tracks, tmp_path):
    (tmp_path / "needle").symlink_to(prefix / "bin/needle")
    assert count_with_sql("./needle", index, KEY, cwd=tmp_path) == len(tracks)


@pytest.mark.parametrize("package", ["needle", "needle-static"])
def test_sql_from_c_through_pkg_config(prefix, index, tracks, tmp_path, package):
    description = next(prefix.rglob(f"{package}.pc"))
    run(
        "cc",
        SQL_PROGRAM,
        *run("pkg-config", "--cflags", "--libs", description).split(),
        "-o",
        tmp_path / "sql",
    )
    env = {"LD_LIBRARY_PATH": "."} if package == "needle" else {}
    assert int(run(tmp_path / "sql", index, KEY, COUNT, cwd=description.parents[1], **env)) == len(tracks)


def test_sql_from_a_static_program_through_find_package(prefix, index, tracks, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        project(sql LANGUAGES C)
        find_package(needle REQUIRED)
        add_executable(sql "{SQL_PROGRAM}")
        target_link_libraries(sql PRIVATE needle::needle_static)
    """)
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path / "build")
    assert int(run(tmp_path / "build/sql", index, KEY, COUNT)) == len(tracks)


@pytest.fixture
def lone_program(prefix, index, tmp_path):
    """The command that runs SQL with a copy of the program, far from the rest of the tree."""
    (tmp_path / "elsewhere").mkdir()
    program = shutil.copy(prefix / "bin/needle", tmp_path / "elsewhere")
    return [program, "sql", "--index", index, "--key", KEY, "--sql", "SELECT 41 + 1"]


def test_the_worker_is_found_beside_a_program_or_by_name(prefix, lone_program, tmp_path):
    (worker,) = prefix.rglob("needle-sql-worker")
    assert "42" in run(*lone_program, NEEDLE_SQL_WORKER=worker)
    assert "NEEDLE_SQL_WORKER names nope: No such file" in run(
        *lone_program, status=1, NEEDLE_SQL_WORKER="nope"
    )
    (tmp_path / "elsewhere/needle").rename(tmp_path / "elsewhere/program")
    (tmp_path / "elsewhere/needle").symlink_to(worker.parent)
    assert "42" in run(tmp_path / "elsewhere/program", *lone_program[1:])


def test_no_worker_is_taken_from_the_current_folder_or_a_public_one(lone_program, tmp_path):
    for folder in ("current", "current/needle", "current/lib/needle", "lib/needle"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "libduckdb.so").touch()
        (tmp_path / folder / "needle-sql-worker").write_text(f"#!/bin/sh\n: >{tmp_path}/ran\n")
        (tmp_path / folder / "needle-sql-worker").chmod(0o755)
    env = {**os.environ, "LD_LIBRARY_PATH": ".:lib:"}
    for mode, trusted in ((0o1777, False), (0o755, True)):
        tmp_path.chmod(mode)
        subprocess.run(lone_program, cwd=tmp_path / "current", env=env, capture_output=True)
        assert (tmp_path / "ran").exists() == trusted


def test_without_duckdb_sql_gives_the_command_that_fetches_it(prefix, index, tracks, tmp_path):
    ignored = shutil.ignore_patterns("libduckdb.so", "libneedle.*")
    tree = shutil.copytree(prefix, tmp_path / "Joe's $tree", ignore=ignored)
    (library,) = prefix.rglob("libduckdb.so")
    sql = [tree / "bin/needle", "sql", "--index", index, "--key", KEY, "--sql", "SELECT 41 + 1", "--json"]
    assert "42" in run(*sql, cwd=library.parent, NEEDLE_DUCKDB_LIB="./libduckdb.so")
    assert "42" in run(*sql, NEEDLE_DUCKDB_LIB="libduckdb.so", LD_LIBRARY_PATH=library.parent)

    refusal = json.loads(subprocess.run(sql, cwd=library.parent, capture_output=True).stdout)
    assert refusal["error"] == "unsupported"
    with Daemon("--index", index, program=[tree / "bin/needled"]) as daemon:
        assert daemon.sql(COUNT, key=KEY).status != 200
        run("sh", "-c", refusal["message"].partition("run: ")[2])
        assert daemon.sql(COUNT, key=KEY).json()["columns"] == {"n": [len(tracks)]}
    assert count_with_sql(tree / "bin/needle", index, KEY) == len(tracks)


def test_the_installed_program_and_pkg_config_agree_on_the_version(prefix):
    version = run("pkg-config", "--modversion", next(prefix.rglob("needle.pc")))
    assert run(prefix / "bin" / "needle", "--version") == f"needle {version}"


@pytest.mark.parametrize("package", ["needle", "needle-static"])
def test_c_through_pkg_config(prefix, tracks, tmp_path, package):
    folder = shutil.copytree(EXAMPLES / "c", tmp_path / "c", ignore=shutil.ignore_patterns("lookup"))
    pkgconfig = next(prefix.rglob("pkgconfig"))
    run("make", f"PACKAGE={package}", "CC=cc -Werror", cwd=folder, PKG_CONFIG_PATH=pkgconfig)
    assert links_shared_library(folder / "lookup") == (package == "needle")

    program = [folder / "lookup", LAKE, tmp_path / "idx"]
    lines = run(*program, "user_id", KEY, LD_LIBRARY_PATH=pkgconfig.parent).splitlines()
    assert [json.loads(line)["track_uri"] for line in lines] == tracks
    assert run(*program, "nope", KEY, status=1, LD_LIBRARY_PATH=pkgconfig.parent).startswith("bad_request: ")


def test_pkg_config_static_lists_every_dependency(prefix, tmp_path):
    flags = run("pkg-config", "--static", "--cflags", "--libs", next(prefix.rglob("needle.pc"))).split()
    flags[flags.index("-lneedle")] = "-Wl,--whole-archive,-l:libneedle.a,--no-whole-archive"
    run("cc", EXAMPLES / "c" / "lookup.c", *flags, "-o", tmp_path / "lookup")
    assert not links_shared_library(tmp_path / "lookup")


@pytest.mark.parametrize("target", ["needle::needle", "needle::needle_static"])
def test_cpp_with_its_own_io_through_find_package(cli, prefix, tracks, tmp_path, target):
    build, lake, index = tmp_path / "build", shutil.copytree(LAKE, tmp_path / "lake"), tmp_path / "idx"
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DNEEDLE_TARGET={target}"]
    run("cmake", "-S", EXAMPLES / "cpp", "-B", build, *options, CXXFLAGS="-Wall -Wextra -Werror")
    run("cmake", "--build", build)
    assert links_shared_library(build / "own_io") == (target == "needle::needle")

    cli("index", "--data", lake, "--index", index, "--key-column", "user_id")
    totals = dict(pair.split("=") for pair in run(build / "own_io", index, KEY, "nobody").split())
    assert int(totals["rows"]) == len(tracks) and int(totals["bytes"]) > 0
    for path in lake.rglob("*.parquet"):
        os.utime(path, (1, 1))
    assert "has changed" in run(build / "own_io", index, KEY, status=1)


def latest_tracks(count, last_day="2024-01-03"):
    wanted = (ds.field("user_id") == KEY) & (ds.field("day") <= last_day)
    plays = ds.dataset(LAKE, partitioning="hive").to_table(filter=wanted)
    return plays.sort_by([("timestamp", "descending")])["track_uri"].to_pylist()[:count]


def test_the_cpp_service(cli, prefix, tmp_path):
    build, index, port = tmp_path / "build", tmp_path / "idx", free_port()
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror"]
    run("cmake", "-S", EXAMPLES / "service", "-B", build, *options)
    run("cmake", "--build", build)
    cli("index", "--data", *sorted(LAKE.iterdir())[:2], "--index", index, "--key-column", "user_id")
    env = {"NEEDLED_JWT_SECRET": os.urandom(32).hex()}
    token = cli("token", "--key", KEY, env=env).stdout.strip()

    def get(path, token=token):
        """The tracks, or the status of a refusal; None while nothing listens."""
        url, headers = f"http://127.0.0.1:{port}{path}", {"Authorization": f"Bearer {token}"}
        try:
            with urllib.request.urlopen(urllib.request.Request(url, headers=headers)) as reply:
                return [json.loads(line)["track_uri"] for line in reply]
        except urllib.error.URLError as error:
            return getattr(error, "code", None)

    def answer_after(old):
        deadline = time.monotonic() + 120
        while (answer := get(f"/history/{KEY}")) == old and time.monotonic() < deadline:
            time.sleep(0.05)
        return answer

    with subprocess.Popen([build / "history_service", index, str(port)], env=env) as service:
        try:
            first = answer_after(None)
            assert first == latest_tracks(10, "2024-01-02")
            assert [get("/history/other"), get(f"/history/{KEY}", token=""), get("/")] == [403, 401, 404]
            cli("index", "--data", LAKE, "--index", index)
            assert answer_after(first) == latest_tracks(10)
        finally:
            service.terminate()
    assert service.returncode == 0


@pytest.mark.services
def test_a_history_from_minio_through_the_daemon():
    output = run(EXAMPLES / "history.sh").splitlines()
    before, refused, after = (json.loads(line) for line in output if line.startswith("{"))
    assert [row["track_uri"] for row in before["rows"]] == latest_tracks(3, "2024-01-02")
    assert refused["error"] == "forbidden"
    assert [row["track_uri"] for row in after["rows"]] == latest_tracks(3)


@pytest.mark.services
def test_the_sandbox(tracks):
    typed = f"""needle prepare --data examples/lake --out s3://lake/plays --key-column user_id --index idx/
                needle query {KEY} --index idx/ && pwd"""
    env = {**os.environ, "SHELL": "bash", "MINIO_PORT": "0"}
    output = subprocess.check_output([EXAMPLES / "sandbox.sh", "minio"], input=typed, text=True, env=env)
    assert tracks[0] in output and not os.path.exists(output.splitlines()[-1])
    run(EXAMPLES / "sandbox.sh", "redis", status=2)


@pytest.mark.services
def test_quickstart_from_nothing_and_again(tracks, tmp_path):
    """Unoptimised, which builds in a third of the time. The first run cannot fetch DuckDB."""
    build = tmp_path / "a build"
    env = {"NEEDLE_BUILD_DIR": build, "CMAKE_BUILD_TYPE": "None"}
    nothing_cached = {"NEEDLE_DOWNLOAD_DIR": tmp_path / "downloads", "npm_config_cache": tmp_path / "npm"}
    output = run("sh", "-c", '"$0" 2>&1', EXAMPLES / "quickstart.sh", cwd=tmp_path, **env, **nothing_cached)
    assert tracks[0] in output and "SQL will not work until you run" in output
    needle, index = build / "bin/needle", build / "quickstart-index"
    assert "fetch-duckdb.sh" in run(needle, "sql", "--index", index, "--key", KEY, "--sql", COUNT, status=1)
    assert "The package needs DuckDB" in run("cpack", cwd=build, status=1, **nothing_cached)

    assert tracks[0] in run("./quickstart.sh", "lake", "track_uri", tracks[0], cwd=EXAMPLES, **env)
    assert count_with_sql(needle, index, tracks[0]) > 0
    assert "nope" in run(EXAMPLES / "quickstart.sh", LAKE, "nope", KEY, status=1, **env)
