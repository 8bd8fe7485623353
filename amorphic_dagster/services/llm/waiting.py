"""Waiting for a reply in a way that a stop or a timeout can end."""

import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

from amorphic_dagster.services.cancellation import Cancellation
from amorphic_dagster.services.llm import Reply

NOTICE_SECONDS = 1
_own = threading.local()

Calls = SimpleQueue[Callable[[], Reply] | None]
Replies = SimpleQueue[Reply | BaseException]


class _Caller:
    """A blocked socket cannot be interrupted, so calls are made by a thread which the process need not wait for."""

    def __init__(self) -> None:
        self.calls: Calls = SimpleQueue()
        self.replies: Replies = SimpleQueue()
        threading.Thread(target=_serve, args=(self.calls, self.replies), daemon=True).start()
        weakref.finalize(self, self.calls.put, None)


def _serve(calls: Calls, replies: Replies) -> None:
    for call in iter(calls.get, None):
        try:
            replies.put(call())
        except BaseException as error:
            replies.put(error)


def unless_cancelled(call: Callable[[], Reply], cancellation: Cancellation) -> Reply:
    # A caller is put back only with its reply taken, so a late one can never answer another question.
    caller = vars(_own).pop("caller", None) or _Caller()
    caller.calls.put(call)
    while True:
        with suppress(Empty):
            reply = caller.replies.get(timeout=NOTICE_SECONDS)
            break
        cancellation.sleep()
    _own.caller = caller
    if isinstance(reply, BaseException):
        raise reply
    return reply
