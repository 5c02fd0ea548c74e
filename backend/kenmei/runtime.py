"""How kenmei's processes log, and share the processor."""

import atexit
import gc
import logging
import os


def prepare() -> None:
    """To be called before NumPy and torch are imported."""
    # Idle threads that spin make two processes many times slower than one after the other.
    # A brief spin still spares waking them for every layer, which would be half of a single task's time.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Looking for garbage among torch's and transformers' objects would be a quarter of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for name in ("kenmei", "kenmei_models"):
        logger = logging.getLogger(name)
        logger.setLevel(logging.INFO)
        logger.handlers = [logging.StreamHandler()]
