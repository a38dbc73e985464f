"""A sign of life from any command that takes more than a few seconds."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from hem.cli.output import note

QUIET_SECONDS = 3.0


class _LastStep(logging.Handler):
    step = "Working"

    def emit(self, record: logging.LogRecord) -> None:
        self.step = record.getMessage()


@contextmanager
def showing_progress() -> Iterator[None]:
    """Print, ever less often, the time taken and the last step that the package logged."""
    handler, logger = _LastStep(), logging.getLogger("hem")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    started, done = time.monotonic(), threading.Event()

    def report() -> None:
        while not done.wait(max(QUIET_SECONDS, (time.monotonic() - started) / 3)):
            note(f"{handler.step} ({time.monotonic() - started:.0f} s)")

    threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        done.set()
        logger.removeHandler(handler)
