"""Progress of work that runs outside the Trainer."""

import logging
import time

log = logging.getLogger(__name__)


class Progress:
    """Logs a line every few seconds, so a quick fit says nothing."""

    seconds = 5.0

    def __init__(self) -> None:
        self._last = time.monotonic()

    def __call__(self, line: str) -> None:
        if time.monotonic() - self._last >= self.seconds:
            log.info("%s", line)
            self._last = time.monotonic()
