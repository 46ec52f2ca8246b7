"""Ending a distributed job cleanly."""

import gc

from torch import distributed


def close_gloo() -> None:
    """Stop gloo's threads, which can abort a finished process as Python exits. Lightning closes only NCCL.

    Call it only after success: it waits for the threads, and a failure can leave one waiting for another rank.
    """
    if distributed.is_available() and distributed.is_initialized() and distributed.get_backend() == "gloo":
        gc.collect()  # A finished trainer's cycles keep the group, and so its threads, alive.
        distributed.destroy_process_group()
