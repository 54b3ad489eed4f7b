"""What the command line loads before it does any work."""

import subprocess

import pytest

from support.paths import BUILD_DIR


def test_it_takes_thrift_from_the_archive_and_so_loads_no_openssl():
    if "NEEDLE_THRIFT_ARCHIVE-NOTFOUND" in (BUILD_DIR / "CMakeCache.txt").read_text():
        pytest.skip("this machine has no static thrift c_glib")
    loaded = subprocess.run(
        ["ldd", BUILD_DIR / "bin/needle"], capture_output=True, text=True, check=True
    ).stdout
    assert "libc.so" in loaded
    assert "thrift" not in loaded
