"""The `medical_transcribe` node, which differs from `transcribe` only in its settings and its service."""

from amorphic_dagster.nodes.transcribe import estimate, run, task

__all__ = ["estimate", "run", "task"]
