"""One module for each case. Its docstring names the work, and it has:

- `sides(data, scale)`, which writes the inputs into the folder `data` and returns the `Side`s to compare;
- `TARGETS`, a list of `Ratio`s, `TimeLimit`s and `MemoryLimit`s.
"""
