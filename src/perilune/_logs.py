"""Logs go to standard error: for people on a terminal, and otherwise as JSON lines."""

import logging
import os
import sys

import structlog

from perilune_shared.world.errors import InputError, unknown

_LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}


def configure_logs(level: str = "info") -> None:
    """`PERILUNE_LOG` overrides the level. Tracebacks show no variables, which might hold credentials."""
    level = (os.environ.get("PERILUNE_LOG") or level).lower()
    if level not in _LEVELS:
        raise InputError(f"PERILUNE_LOG: {unknown('level', level, _LEVELS)}")
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("iso"),
            structlog.processors.format_exc_info,
            structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback, repr_native_str=True)
            if sys.stderr.isatty()
            else structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(_LEVELS[level]),
        logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),
    )
