"""What the `postgres` interface is built from."""
