"""How a stop or a timeout reaches calls that run in other threads, and the remote jobs that they started."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from amorphic_dagster.errors import AmorphicError, TransientError

GRACE_SECONDS = 30


class Cancelled(TransientError):
    def __init__(self) -> None:
        super().__init__("the run was stopped")


class Cancellation:
    def __init__(self) -> None:
        self._asked = threading.Event()
        self._changed = threading.Condition()
        self._jobs = 0

    def sleep(self, seconds: float = 0) -> None:
        """Raises `Cancelled` as soon as the work is no longer wanted."""
        if self._asked.wait(seconds):
            raise Cancelled

    @contextmanager
    def stopping(self, stop_job: Callable[[], object]) -> Iterator[None]:
        """Start a remote job and wait for it inside this block.

        An ordinary error leaves the job running, for the next try to attach to.
        """
        with self._changed:
            self.sleep()
            self._jobs += 1
        try:
            yield
        except BaseException as error:
            if self._asked.is_set() or not isinstance(error, Exception):
                try:
                    stop_job()
                except AmorphicError as refusal:
                    logging.getLogger(__name__).warning("A remote job may still be running: %s", refusal)
            raise
        finally:
            with self._changed:
                self._jobs -= 1
                self._changed.notify_all()

    def cancel(self) -> None:
        """Returns when every remote job has been told to stop, so that the process may then end."""
        with self._changed:
            self._asked.set()
            self._changed.wait_for(lambda: not self._jobs, GRACE_SECONDS)
