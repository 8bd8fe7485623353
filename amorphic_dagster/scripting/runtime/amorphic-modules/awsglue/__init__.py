"""The part of AWS Glue's library that scripts for Amorphic import. A Glue worker has the real one."""
