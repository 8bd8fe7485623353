"""The part of Amorphic's library that reads and writes datasets and parameters, on top of `job_context()`."""
