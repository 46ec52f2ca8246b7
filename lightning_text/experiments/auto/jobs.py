"""The jobs of a search, as the command that hands them out knows them: without torch."""

from typing import Any

from lightning_text.experiments.auto.candidates import Attempt, Work


def attempt(work: Work) -> Attempt:
    from lightning_text.experiments.auto.work import try_candidate

    return try_candidate(work)


def finish(*args: Any) -> None:
    from lightning_text.experiments.auto import finishing

    finishing.finish(*args)


def fit_and_export(*args: Any) -> tuple[int | None, float | None]:
    from lightning_text.experiments.auto import work

    return work.fit_and_export(*args)
