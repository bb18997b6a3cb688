"""Runs the `perilune` command as a user would, on the code that the tests import."""

import os
import subprocess
import sys

COMMAND = [sys.executable, "-m", "perilune"]


def environment(**variables):
    return {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **variables}


def perilune(*arguments, status=0, cwd=None, **variables):
    """Fails unless it ends with this status, and without a traceback."""
    command = [*COMMAND, *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, encoding="utf-8", cwd=cwd, env=environment(**variables), timeout=600
    )
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
    return done
