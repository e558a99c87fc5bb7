"""Keep a set of `serenlab` commands running, and let none outlive this process."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

logger = logging.getLogger(__name__)

GRACE_SECONDS = 10
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_SUPERVISED = "SERENLAB_SUPERVISED"


class Child:
    """One command, in a process group of its own so that whatever it starts can be ended too."""

    def __init__(self, *arguments: str, pass_fds: Sequence[int] = ()) -> None:
        self.arguments = arguments
        self._pass_fds = pass_fds
        self._pause = 0.0
        self._restart_at: float | None = None
        self._start()

    def _start(self) -> None:
        self._started_at = time.monotonic()
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "serenlab", *self.arguments],
            env=os.environ | {_SUPERVISED: "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=self._pass_fds,
            start_new_session=True,
        )

    def revive(self) -> None:
        """Start the command again if it has died, pausing longer each time that it dies young."""
        now = time.monotonic()
        if self._restart_at is not None:
            if now >= self._restart_at:
                self._restart_at = None
                self._start()
        elif (status := self.process.poll()) is not None:
            self.kill()
            self._pause = min(2 * self._pause + 0.25, 15) if now - self._started_at < 5 else 0
            self._restart_at = now + self._pause
            logger.warning("`%s` ended with %s; restarting it", " ".join(self.arguments), status)

    def kill(self) -> None:
        if self._restart_at is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.communicate()


def stop(children: Sequence[Child], hurry: threading.Event) -> None:
    """Ask the children to end, and kill what is left after the grace period or on `hurry`."""
    for child in children:
        child.process.terminate()
    deadline = time.monotonic() + GRACE_SECONDS
    while any(child.process.poll() is None for child in children):
        if time.monotonic() > deadline or hurry.is_set():
            break
        time.sleep(0.05)
    for child in children:
        child.kill()


def follow_supervisor() -> None:
    """In a child: stop once the supervisor is gone, which closes the pipe on standard input."""

    def wait() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(GRACE_SECONDS)
        os.killpg(0, signal.SIGKILL)

    if os.environ.pop(_SUPERVISED, None):
        threading.Thread(target=wait, daemon=True).start()
