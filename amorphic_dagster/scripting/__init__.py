"""What a job script imports, and how it talks to the run that started it."""
