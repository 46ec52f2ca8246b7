"""How long a bundle takes for one typical row."""

import time
from pathlib import Path
from statistics import median

from lightning_text.text.features import TextWithFeatures
from lightning_text.text.roles import of_kind

_SECONDS, _PATIENT_SECONDS = 0.8, 3.0


def typical_milliseconds(folder: Path, rows: list[dict[str, str]], hoped: float | None = None) -> float:
    """The median over the rows, in the quickest of several passes: whatever else the machine does can only add time.

    With `hoped`, it goes on for longer while the time is above that.
    """
    from lightning_text.runtime.bundle import load_bundle

    bundle, features = load_bundle(folder, threads=1), of_kind("feature", list(rows[0]))
    inputs = [(TextWithFeatures.of(row["text"], (row[name] for name in features)), row.get("pair")) for row in rows]

    def timed(text: str, pair: str | None) -> float:
        started = time.thread_time()
        bundle.records(text, pair)
        return 1000 * (time.thread_time() - started)

    started, best = time.monotonic(), median(timed(*each) for each in inputs[:5])
    while time.monotonic() - started < (_PATIENT_SECONDS if hoped and best > hoped else _SECONDS):
        best = min(best, median(timed(*each) for each in inputs))
    return best
