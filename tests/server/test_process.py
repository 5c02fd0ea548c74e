"""`kenmei serve` as a process of its own."""

import os
import signal
import sys
from pathlib import Path

import pytest

from backend import choices, ticks
from processes import descendants, free_port, is_running, serving, wait_for

pytestmark = pytest.mark.usefixtures("tiny_by_default")


def test_what_was_acknowledged_survives_a_kill_and_no_process_is_left():
    port = free_port()
    with serving(port) as (process, studio):
        studio.submit(1, "竹のもんどり", choices("subjects", "h2"))
        family = wait_for(lambda: len(found := descendants(process.pid)) >= 3 and found)
        os.killpg(process.pid, signal.SIGKILL)
        wait_for(lambda: not any(map(is_running, family)))
    with serving(port) as (process, studio):
        assert ticks(studio.predict("竹のもんどり 2")[0]) == ["h2"]
        for child in descendants(process.pid)[1:]:
            os.kill(child, signal.SIGKILL)
        assert wait_for(lambda: studio.predict("竹のもんどり 2")[0])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_requests_leave_no_memory_mappings_behind():
    """A process may hold 65,530."""

    def mappings_after(numbers):
        for number in numbers:
            assert studio.predict(f"竹のもんどり {number}")[0]
        return sum(Path(f"/proc/{pid}/maps").read_text().count("\n") for pid in descendants(process.pid))

    with serving(free_port(), "--no-worker") as (process, studio):
        warm = mappings_after(range(20))
        assert mappings_after(range(20, 220)) < warm + 200
