"""The console log of `amorphic run`: what the nodes say, without Dagster's own events."""

import logging
import sys

import dagster as dg

BRIEF_LOGGER = "brief"


class _NodeMessages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        meta = getattr(record, "dagster_meta", {})
        event = meta.get("dagster_event")
        if event is None:
            print(meta.get("orig_message", record.getMessage()), file=sys.stderr, flush=True)
        elif (
            event.is_step_failure and not event.step_failure_data.user_failure_data
        ) or event.is_resource_init_failure:
            # No node has told of this one.
            error = event.event_specific_data.error
            print(f"{event.step_key} failed: {(error.cause or error).message.strip()}", file=sys.stderr, flush=True)


@dg.logger
def brief_logger(_: dg.InitLoggerContext) -> logging.Logger:
    """Prints only what the nodes say."""
    logger = logging.Logger(BRIEF_LOGGER, logging.INFO)
    logger.addHandler(_NodeMessages())
    return logger
