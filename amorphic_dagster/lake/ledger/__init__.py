"""The SQL record of every file and of all progress. A transaction here is the only commit point."""
