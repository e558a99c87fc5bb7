"""Start the training process and pass on its events."""

import json
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Generator
from contextlib import suppress
from typing import Any

from jobs.errors import UserError

POLL_SECONDS = 0.5
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def supervise(order: dict[str, Any]) -> Generator[dict[str, Any], None, None]:
    """Yield the child's events, and an empty one when it is quiet. Closing this ends the child."""
    # The number of threads decides the order of sums, and so the last digits of a result.
    variables = dict.fromkeys(THREAD_VARIABLES, str(order["config"]["threads"]))
    variables["PYTHONPATH"] = os.pathsep.join(sys.path)
    child = subprocess.Popen(
        [sys.executable, "-m", "modeling.core.child"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | variables,
        # Ctrl-C is for the parent to handle.
        process_group=0,
    )
    assert child.stdin
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def read() -> None:
        assert child.stdout
        with child.stdout:
            for line in child.stdout:
                lines.put(line)
        lines.put(b"")

    threading.Thread(target=read, daemon=True).start()
    try:
        child.stdin.write(json.dumps(order).encode() + b"\n")
        child.stdin.flush()
        while True:
            try:
                line = lines.get(timeout=POLL_SECONDS)
            except queue.Empty:
                line = b"" if child.poll() else b"{}"
            if not line:
                break
            event = json.loads(line)
            if "error" in event:
                raise UserError(event["error"])
            yield event
        if code := child.wait():
            raise UserError(
                f"The training process ended with status {code}. It may have run out of memory. "
                "Resume the run to go on from its last checkpoint."
            )
    finally:
        with suppress(BrokenPipeError):
            child.stdin.close()
        child.kill()
        child.wait()
