"""What `deduplicate` and `sessions` remember from file to file."""
