"""The package as a user installs it: in a new environment, outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.installed import COUNT, check_sql
from support.paths import SOURCE_DIR
from support.python_lake import USERS, GatedServer, rows_of

pytestmark = [pytest.mark.services, pytest.mark.unsanitized]


def run(*command, cwd="/", **env):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment.update({name: str(value) for name, value in env.items()})
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(folder, *arguments):
    """Installs into a new environment with an awkward name, and returns its bin folder."""
    programs = folder / "new [env]" / "bin"
    run(sys.executable, "-m", "venv", "--without-pip", programs.parent)
    run(sys.executable, "-m", "pip", "--python", programs / "python", "install", *arguments)
    return programs


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The sources as they are now, committed to a repository of their own."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("bindings", "cli", "cmake", "daemon", "include", "lib"):
        shutil.copytree(SOURCE_DIR / name, folder / name)
    for name in ("CMakeLists.txt", "pyproject.toml", ".gitignore"):
        shutil.copy(SOURCE_DIR / name, folder)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Sources"]):
        run(*git, *step, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def from_git(repository, tmp_path_factory):
    """pip caches the wheel of a pinned commit, which saves the other tests a compilation."""
    folder = tmp_path_factory.mktemp("git")
    commit = run("git", "rev-parse", "HEAD", cwd=repository).strip()
    return install(folder, "--cache-dir", folder / "cache", f"git+{repository.as_uri()}@{commit}")


@pytest.fixture(scope="module")
def wheel(from_git, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    (plain,) = (from_git.parent.parent / "cache").rglob("needle-*.whl")
    run(SOURCE_DIR / "bindings/python/build-wheel.sh", folder, plain, PYTHON=sys.executable)
    (built,) = folder.glob("needle-*-abi3-manylinux*.whl")
    return built


@pytest.fixture(scope="module")
def from_wheel(wheel, tmp_path_factory):
    return install(tmp_path_factory.mktemp("installed"), wheel)


def check_installation(programs, plays, folder):
    expected = [{"track": row["track"]} for row in rows_of(plays.rows, USERS[0])]
    script = """if True:
        import json, pathlib, sys, needle
        assert needle.__file__.startswith(sys.prefix)
        assert pathlib.Path(needle.__file__).with_name("py.typed").exists()
        needle.build_index(sys.argv[1], "by-python", key_column="user_id")
        print(json.dumps(needle.open("by-python").lookup(sys.argv[2], ["track"]).to_pylist()))
    """
    assert json.loads(run(programs / "python", "-c", script, plays.lake, USERS[0], cwd=folder)) == expected

    run(
        programs / "needle",
        "index",
        "--data",
        plays.lake,
        "--index",
        folder / "by-cli",
        "--key-column",
        "user_id",
    )
    query = ["query", USERS[0], "--index", folder / "by-cli", "--columns", "track", "--json"]
    assert json.loads(run(programs / "needle", *query))["rows"] == expected
    assert json.loads(run(programs / "python", "-m", "needle", *query))["rows"] == expected

    index = folder / "by-cli"
    check_sql(programs.parent, programs / "needle", [programs / "needled"], index, USERS[0], len(expected))
    script = (
        "import needle, sys; print(needle.open(sys.argv[1]).sql(sys.argv[2], key=sys.argv[3]).to_pylist())"
    )
    assert run(programs / "python", "-c", script, index, COUNT, USERS[0]) == f"[{{'n': {len(expected)}}}]\n"

    assert "--bind" in run(programs / "needled", "--help")
    assert "--bind" in run(programs / "needle", "daemon", "--help")
    assert {(programs / name).read_bytes()[:4] for name in ("needle", "needled")} == {b"\x7fELF"}


@pytest.mark.parametrize("route", ["from_git", "from_wheel"])
def test_it_indexes_and_looks_up(route, request, plays, tmp_path):
    check_installation(request.getfixturevalue(route), plays, tmp_path)


def test_the_wheel_reads_over_tls_with_only_its_own_libraries(from_wheel, plays, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    run(
        *"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test".split(),
        *("-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate),
    )
    key.write_text(key.read_text() + certificate.read_text())
    script = """if True:
        import os, sys
        def libraries():
            return {line.split(maxsplit=5)[-1].strip() for line in open("/proc/self/maps") if ".so" in line}
        import _cffi_backend, logging, uuid, decimal, binascii
        for name in ("CURL_CA_BUNDLE", "SSL_CERT_FILE"):
            os.environ.pop(name, None)
        before = libraries()
        import needle
        try:
            needle.inspect_parquet(sys.argv[1], store=needle.Store(max_attempts=1))
            sys.exit("an unknown certificate was trusted")
        except needle.NeedleError as error:
            assert "certificate" in error.message, error
        os.environ["SSL_CERT_FILE"] = sys.argv[2]
        assert needle.inspect_parquet(sys.argv[1], store=needle.Store())["num_rows"] == 2000
        print(*(path for path in libraries() - before if ".cpython-" not in path), sep="\\n")
    """
    with GatedServer(plays.lake, key) as server:
        loaded = run(
            from_wheel / "python", "-c", script, f"{server.endpoint}/01.parquet", certificate
        ).splitlines()
    assert any("libcurl" in path for path in loaded)
    of_host = {
        Path(path).name.split(".so")[0] for path in loaded if not path.startswith(str(from_wheel.parent))
    }
    assert of_host <= {"libm", "libresolv", "libz", "libgcc_s", "libstdc++"}


def test_the_sql_worker_of_the_wheel_needs_little_of_the_host(from_wheel):
    (worker,) = from_wheel.parent.rglob("needle-sql-worker")
    needed = re.findall(r"(\S+)\.so\S* => (.*)", run("ldd", worker, worker.with_name("libduckdb.so")))
    of_host = {name for name, path in needed if not path.startswith(str(from_wheel.parent))}
    assert "libc" in of_host
    assert of_host <= {"libc", "libdl", "libpthread", "libm", "libz", "libgcc_s", "libstdc++"}


def check_it_has_its_own_libpq(programs):
    script = """if True:
        import needle
        try:
            needle.open_lake("postgres:///lake?host=/nonexistent")
        except needle.NeedleError as error:
            assert "socket" in error.message, error
        print(*{line.split(maxsplit=5)[-1] for line in open("/proc/self/maps") if "libpq" in line}, end="")
    """
    (loaded,) = run(programs / "python", "-c", script).splitlines()
    assert loaded.startswith(str(programs.parent))


def test_the_wheel_reaches_postgres_with_its_own_library(from_wheel):
    check_it_has_its_own_libpq(from_wheel)


def test_the_programs_work_after_an_install_into_a_folder(wheel, tmp_path):
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path, wheel)
    assert run(tmp_path / "bin/needle", "--version").startswith("needle ")


@pytest.mark.long
def test_pip_install_dot_and_a_wheel_from_scratch(repository, plays, tmp_path):
    check_installation(install(tmp_path, repository), plays, tmp_path)
    run(repository / "bindings/python/build-wheel.sh", tmp_path / "dist", PYTHON=sys.executable)
    (built,) = (tmp_path / "dist").glob("needle-*manylinux*.whl")
    programs = install(tmp_path / "wheel", built)
    check_installation(programs, plays, tmp_path / "wheel")
    check_it_has_its_own_libpq(programs)
