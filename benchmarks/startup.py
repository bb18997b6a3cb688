"""How long `perilune run` takes from the shell, with its kernels compiled and the first time.

python -m benchmarks.startup
"""

import os
import subprocess
import sys
import tempfile
import time

IMPORTS = [sys.executable, "-c", "import numpy, numba, pydantic"]
RUN = [sys.executable, "-m", "perilune", "run"]


def seconds(command, **variables):
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, env={**os.environ, **variables})
    return time.perf_counter() - start


def warm():
    """The least of seven tries at each, taken in turn: apollo-ascent, and the imports alone."""
    tries = [(seconds([*RUN, "apollo-ascent"]), seconds(IMPORTS)) for _ in range(7)]
    return tuple(map(min, zip(*tries, strict=True)))


def cold(example):
    with tempfile.TemporaryDirectory() as empty:
        return seconds([*RUN, example], PERILUNE_CACHE=empty)


if __name__ == "__main__":
    print("warm {:.2f} s, imports {:.2f} s".format(*warm()), f"first run {cold('apollo-ascent'):.0f} s", sep="; ")
