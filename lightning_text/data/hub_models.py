"""Loading from Hugging Face's cache without asking the Hub."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")


def cache_first(source: str, load: Callable[..., T]) -> T:
    """Call `load`, a `from_pretrained` of `source`, on the cache alone, and only if that fails on the Hub.

    Left to itself the Hub's client asks for a newer copy of each file, and with no network retries each for 23 s.
    """
    from huggingface_hub import try_to_load_from_cache

    with suppress(Exception):  # Each missing file fails in its own way. A real fault is raised again below.
        # Without this one a tokeniser would silently take default settings. The cache also notes if the Hub lacks it.
        if try_to_load_from_cache(source, "tokenizer_config.json") is not None:
            return load(local_files_only=True)
    return load()
