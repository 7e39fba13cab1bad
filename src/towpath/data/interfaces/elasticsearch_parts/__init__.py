"""What the `elasticsearch` interface is built from."""
