"""What the `sql` interface is built from."""
