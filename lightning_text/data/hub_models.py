"""Loading from Hugging Face's cache without asking the Hub."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


def cache_first(source: str, load: Callable[[str], T]) -> T:
    """Call `load` on the model's folder in the cache, and only if that fails on its name. A folder is loaded as it is.

    Given a name, the Hub's client asks for a newer copy of each file, and with no network retries each for 23 s.
    """
    from huggingface_hub import try_to_load_from_cache

    with suppress(Exception):  # Each missing file fails in its own way. A real fault is raised again below.
        config = None if Path(source).is_dir() else try_to_load_from_cache(source, "config.json")
        # Without this one a tokeniser would silently take default settings. The cache also notes if the Hub lacks it.
        if isinstance(config, str) and try_to_load_from_cache(source, "tokenizer_config.json") is not None:
            return load(str(Path(config).parent))
    return load(source)
