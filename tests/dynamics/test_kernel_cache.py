"""The cache of compiled kernels, seen from fresh processes that run a small kernel of their own."""

import os
import shutil
import subprocess
import sys

import pytest

CALLEE = """
from perilune_shared.jit import jitable

@jitable
def factor():
    return {}
"""
CALLER = """
from callee import factor
from perilune_shared.jit import kernel

@kernel
def scaled(x):
    return factor() * x
"""
PROGRAM = "from caller import scaled; print(scaled(10), 'compiled' if scaled.stats.cache_misses else 'loaded')"


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "source"
    folder.mkdir()
    (folder / "callee.py").write_text(CALLEE.format(2))
    (folder / "caller.py").write_text(CALLER)
    return folder


def start(source, cache):
    environment = {**os.environ, "PERILUNE_CACHE": str(cache), "PYTHONPATH": os.pathsep.join(sys.path)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-B", "-c", PROGRAM], cwd=source, env=environment, **pipes)


def test_each_version_of_the_source_is_compiled_once_wherever_it_is(source, tmp_path):
    together = [start(folder, tmp_path / "cache") for folder in (source, shutil.copytree(source, tmp_path / "copy"))]
    assert sorted(process.communicate()[0] for process in together) == ["20 compiled\n", "20 loaded\n"]
    (source / "callee.py").write_text(CALLEE.format(3))
    assert start(source, tmp_path / "cache").communicate()[0] == "30 compiled\n"


def test_a_cache_that_cannot_be_written_only_costs_time(source):
    output, warning = start(source, source / "caller.py" / "cache").communicate()
    assert output == "20 compiled\n"
    assert "set PERILUNE_CACHE" in warning
