"""What `init` writes: the files of every project, and the example projects."""
