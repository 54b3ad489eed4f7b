"""Where the tests find the sources, the build, installed services and the public test files."""

import os
from pathlib import Path

SOURCE_DIR = Path(__file__).resolve().parents[2]
BUILD_DIR = Path(os.environ.get("NEEDLE_BUILD_DIR") or SOURCE_DIR / "build").resolve()
TOOLS_DIR = Path(os.environ.get("NEEDLE_TEST_TOOLS") or Path.home() / ".cache" / "needle-tests")
SHARED_DIR = Path(os.environ.get("NEEDLE_TEST_SHARED") or SOURCE_DIR.parent / "shared")
CACHE_HOME = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
DOWNLOAD_DIR = Path(os.environ.get("NEEDLE_DOWNLOAD_DIR") or CACHE_HOME / "needle-build").resolve()
