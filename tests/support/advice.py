"""Following `needle advise`, and measuring whether its forecast comes true."""

import json
import os
import shlex
import subprocess


def run_as_printed(program, command):
    """Runs a command of the advice in a shell, and returns the index that it names."""
    path = f"{program.parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(
        ["sh", "-c", command], env=os.environ | {"PATH": path}, check=True, stdout=subprocess.DEVNULL
    )
    words = shlex.split(command)
    return words[words.index("--index") + 1]


def follow(program, root, options, queries=1000):
    """For each choice of Needle's: its name, its forecast, and the mean lookup of `needle bench` after its
    command. Included columns come last, because they change the index."""

    def report(*words):
        return json.loads(subprocess.check_output([program, *words, *options, "--json"]))

    choices = {choice["choice"]: choice for choice in report("advise", "--index", root)["choices"]}
    for name in ("as-is", "prepared", "included"):
        index = run_as_printed(program, choices[name]["command"])
        uncached = ["--cache-mb", "0", "--full-index", "--queries", str(queries)]
        measured = report("bench", "--index", index, *uncached)["per_query"]
        yield name, choices[name], {"requests": measured["requests"], "bytes": measured["bytes_ranged"]}
