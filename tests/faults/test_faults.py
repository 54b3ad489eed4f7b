"""Any allocation and any I/O call of the main paths may fail: see faults.c."""

import subprocess

import pytest

from support.paths import BUILD_DIR

STEPS = [
    *(f"index-{name}" for name in ["build", "update", "compact", "forget"]),
    *(f"index-{name}" for name in ["lookup", "waves", "refresh", "rerun", "sql", "advise"]),
    "write",
    "prepare",
    "prepare-update",
    "iceberg-optimize",
    "iceberg-erase",
    *(f"lake-{name}" for name in ["lookup", "sql", "alter", "commit", "ingest", "compact", "erase", "gc"]),
    "lake-publish",
    "damaged-salvage",
    *(f"derived-{name}" for name in ["lookup", "ingest", "declare", "materialize", "erase"]),
]
SPILLS = [f"spill-{name}" for name in ["index", "compact", "prepare", "ingest"]]
STRIDES = {"memory": 41, "io": 7, "outage": 11}
SPILL_STRIDES = {"memory": 97, "io": 17, "outage": 53, "full": 5}
CASES = [(step, *sample) for step in STEPS for sample in STRIDES.items()]
CASES += [("index-follow", "memory", 41)]  # after a failed read, a follower skips the file and succeeds
CASES += [(step, *sample) for step in SPILLS for sample in SPILL_STRIDES.items()]


@pytest.mark.parametrize(
    "every", [False, pytest.param(True, marks=[pytest.mark.long, pytest.mark.unsanitized])]
)
@pytest.mark.parametrize(("step", "kind", "stride"), CASES)
def test_a_failed_call_gives_a_clean_error_and_loses_nothing(folders, step, kind, stride, every):
    command = [BUILD_DIR / "tests/faults/faults", step, kind, "1" if every else str(stride)]
    folder = folders.get(step.split("-")[0], folders["index"])
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 0
