"""Does one job in a worker process."""
