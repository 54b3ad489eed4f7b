"""Runs a step of tests/faults/steps.c whose files or servers a test has set up itself."""

import os
import subprocess

from support.paths import BUILD_DIR


def starve(step, folder, stride, **env):
    """Fails every `stride`-th allocation of the step in turn. Returns how many it failed."""
    command = [BUILD_DIR / "tests/faults/faults", step, "memory", str(stride)]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | env, capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stderr
    return int(done.stdout)
