"""The two series of DuckDB that SQL supports: the one that the build fetches, and the other."""

import pytest

from support.paths import BUILD_DIR, TOOLS_DIR

DEFAULT_LIBRARY = BUILD_DIR / "lib/needle/libduckdb.so"
OTHER_LIBRARY = TOOLS_DIR / "duckdb-2/libduckdb.so"

SERIES = [
    pytest.param(DEFAULT_LIBRARY, id="duckdb1"),
    pytest.param(OTHER_LIBRARY, id="duckdb2", marks=[pytest.mark.services, pytest.mark.unsanitized]),
]


@pytest.fixture(scope="module", params=SERIES)
def each_duckdb(request):
    """Runs a test on each series, which NEEDLE_DUCKDB_LIB names for the rest of the module."""
    if not request.param.exists():
        pytest.fail(f"{request.param} is missing; tests/run.sh fetches it", pytrace=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NEEDLE_DUCKDB_LIB", str(request.param))
        yield request.param
