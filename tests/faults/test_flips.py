"""A flipped bit anywhere in an index, or in a part's sidecar, never gives other rows: see flips.c."""

import subprocess
from pathlib import Path

import pytest

from support.paths import BUILD_DIR

bits_of_each_byte = pytest.mark.parametrize(
    "bits", [1, pytest.param(8, marks=[pytest.mark.long, pytest.mark.unsanitized])]
)


def check_flips(folder, step, bits, files):
    """A lookup touches each page of files this small, so every flip must be noticed."""
    command = [BUILD_DIR / "tests/faults/flips", step, str(bits), *files]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) == bits * sum(path.stat().st_size for path in files)


@bits_of_each_byte
def test_registry_state_and_fragments(folders, bits):
    registry = folders["index"] / "index/registry.json"
    objects = [path for path in registry.parent.glob("fragments/*") if path.name in registry.read_text()]
    assert sorted(path.suffix for path in objects) == [".fragment", ".fragment", ".state"]
    check_flips(folders["index"], "index-lookup", bits, [registry, *objects])


@bits_of_each_byte
def test_sidecar(cli, folders, bits):
    part = Path(cli.json("parts", "t", "--lake", folders["lake"] / "lake")["parts"][-1]["path"])
    (side,) = set(part.parent.glob(f"*{part.stem}*")) - {part}
    check_flips(folders["lake"], "lake-lookup", bits, [side])
