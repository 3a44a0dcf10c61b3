"""Interrupting a program that waits for a pipe."""

import signal
import time
from pathlib import Path


def press_ctrl_c(process):
    """Returns once the handler has run: the signal wakes the main thread, which sleeps again."""
    process.send_signal(signal.SIGINT)
    status = Path(f"/proc/{process.pid}/status")
    while process.poll() is None and "State:\tS" not in status.read_text():
        time.sleep(0.01)
