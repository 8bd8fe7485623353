"""What runs in a script's own process.

A Glue worker gets a copy, so beyond `scripting.exchange`, `errors` and `formats.frames` this imports nothing of ours.
Heavy libraries are imported on first use, so that a script which only sets properties starts fast.
"""
