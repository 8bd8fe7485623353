"""Speed, measured on whole processes."""
