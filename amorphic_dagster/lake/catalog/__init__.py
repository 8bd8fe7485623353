"""What is known about datasets and files, besides their rows."""
