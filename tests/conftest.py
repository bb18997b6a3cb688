import os

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A test that skips has not been run, so CI counts it as failed."""
    report = yield
    if report.skipped and os.environ.get("PERILUNE_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"skipped where every test must run: {report.longrepr}"
    return report
