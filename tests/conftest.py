"""What every test gets: an environment of its own, the build under test, and the --all and --long options."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import sanitizers  # noqa: E402
from support.cli import Cli  # noqa: E402
from support.paths import BUILD_DIR, DOWNLOAD_DIR, SHARED_DIR, TOOLS_DIR  # noqa: E402

# Modules of tests/support that hold fixtures.
pytest_plugins = [
    "support.iceberg",
    "support.iceberg_rest",
    "support.reference",
    "support.indexed",
    "support.ingest",
    "support.store_shell",
    "support.daemon",
    "support.libduckdb",
    "support.minio",
    "support.azurite",
    "support.postgres",
    "support.managed",
    "support.kafka",
    "support.sql",
]

SCRATCH = pytest.StashKey[Path]()


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests that need real services")
    parser.addoption("--long", action="store_true", help="also run the full-size tests")


def isolate_environment(scratch):
    """Drop the user's settings and credentials, and keep every client away from metadata addresses."""
    for name in list(os.environ):
        if name.startswith(("NEEDLE_", "NEEDLED_", "AWS_", "RAP_")) and not name.startswith("NEEDLE_TEST_"):
            del os.environ[name]
        if name.startswith(("GOOGLE_", "GCE_", "AZURE_", "IDENTITY_", "MSI_")):
            del os.environ[name]
    no_proxy = ",".join(filter(None, ["127.0.0.1,localhost,::1", os.environ.get("no_proxy")]))
    os.environ.update(
        NEEDLE_BUILD_DIR=str(BUILD_DIR),
        NEEDLE_TEST_TOOLS=str(TOOLS_DIR),
        NEEDLE_DOWNLOAD_DIR=str(DOWNLOAD_DIR),
        NEEDLE_STORE_HEDGING="off",  # on a busy machine it would upset exact counts; its own tests turn it on
        npm_config_offline="true",
        AWS_EC2_METADATA_DISABLED="true",
        NO_GCE_CHECK="true",
        CLOUDSDK_CONFIG=str(scratch / "no-gcloud-config"),
        NEEDLE_AZURE_MANAGED_IDENTITY="off",
        AZURE_CONFIG_DIR=str(scratch / "no-azure-config"),
        BOTO_CONFIG=str(scratch / "no-boto-config"),
        AWS_CONFIG_FILE=str(scratch / "no-aws-config"),
        AWS_SHARED_CREDENTIALS_FILE=str(scratch / "no-aws-credentials"),
        XDG_CACHE_HOME=str(scratch / "cache"),
        PYTHONPATH=str(BUILD_DIR / "python"),
        no_proxy=no_proxy,
        NO_PROXY=no_proxy,
    )
    sys.path.insert(0, str(BUILD_DIR / "python"))


def pytest_configure(config):
    scratch = config.stash[SCRATCH] = Path(tempfile.mkdtemp(prefix="needle-tests-"))
    config.add_cleanup(lambda: shutil.rmtree(scratch, ignore_errors=True))
    isolate_environment(scratch)
    if sanitizers.SANITIZED:
        sanitizers.configure(scratch)


def pytest_collection_modifyitems(config, items):
    wanted = {
        "services": config.getoption("--all"),
        "long": config.getoption("--long"),
        "java": not sanitizers.SANITIZED,
        "unsanitized": not sanitizers.SANITIZED,
    }
    kept, dropped = [], []
    for item in items:
        (kept if all(wanted.get(mark.name, True) for mark in item.iter_markers()) else dropped).append(item)
    config.hook.pytest_deselected(items=dropped)
    items[:] = kept


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item):
    """Runs after the fixtures have stopped their servers, so it sees leaks reported at exit too."""
    result = yield
    if reports := sanitizers.take_reports(item.config.stash[SCRATCH]):
        pytest.fail(reports, pytrace=False)
    return result


@pytest.fixture(autouse=True)
def private_cache(monkeypatch, request):
    """The user's cache folder, as this test's processes see it. It is created at first use."""
    folder = request.config.stash[SCRATCH] / f"cache-{os.urandom(8).hex()}"
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def cli():
    if not Cli.path.exists():
        pytest.fail(f"{Cli.path} is missing: build it, or set NEEDLE_BUILD_DIR", pytrace=False)
    return Cli()


@pytest.fixture(scope="session")
def shared_dir():
    """The folder beside the repository that holds public test files."""
    if not (SHARED_DIR / "parquet-testing").is_dir():
        pytest.skip(f"the public test files are not in {SHARED_DIR}/parquet-testing")
    return SHARED_DIR
