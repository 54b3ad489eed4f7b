"""What the libraries offer to a linker, and what they take from libc."""

import re
import subprocess

import pytest

from support.paths import BUILD_DIR, SOURCE_DIR

pytestmark = pytest.mark.unsanitized

SHARED = BUILD_DIR / "lib" / "libneedle.so"
STATIC = BUILD_DIR / "lib" / "libneedle.a"


def symbols(library, *options):
    listing = subprocess.check_output(["nm", "--format=just-symbols", *options, library], text=True)
    return {name.partition("@")[0] for name in listing.split() if not name.endswith(":")}


def test_the_shared_library_exports_exactly_what_the_headers_declare():
    headers = "".join(path.read_text() for path in (SOURCE_DIR / "include" / "needle").glob("*.h"))
    declared = set(re.findall(r"^NEEDLE_API\s[^;(]*?(\w+)\(", headers, re.MULTILINE))
    assert "needle_version" in declared
    assert [name for name in declared if not re.fullmatch(r"needle(_[a-z0-9]+)+", name)] == []
    assert symbols(SHARED, "--dynamic", "--defined-only") == declared


def test_the_static_library_keeps_to_its_prefix():
    defined = symbols(STATIC, "--extern-only", "--defined-only")
    assert "needle_version" in defined
    assert [name for name in defined if not name.startswith("needle_")] == []


def test_the_library_never_prints_exits_or_handles_signals():
    forbidden = "exit _exit abort printf __printf_chk puts perror stdout stderr signal sigaction"
    assert symbols(SHARED, "--dynamic", "--undefined-only") & {*forbidden.split()} == set()


def test_the_library_never_takes_the_time_zone_lock():
    """A child of fork() would inherit it held, and hang."""
    forbidden = "gmtime gmtime_r localtime localtime_r mktime timegm strftime tzset"
    assert symbols(SHARED, "--dynamic", "--undefined-only") & {*forbidden.split()} == set()


def test_the_library_is_never_unloaded():
    """Its idle threads would run code that is gone."""
    assert "NODELETE" in subprocess.check_output(["readelf", "-d", SHARED], text=True)


def test_the_soname():
    assert "Library soname: [libneedle.so.1]" in subprocess.check_output(["readelf", "-d", SHARED], text=True)
