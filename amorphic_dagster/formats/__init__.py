"""From bytes to typed Arrow batches, with every cell checked."""
