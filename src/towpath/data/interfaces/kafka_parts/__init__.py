"""What the `kafka` interface is built from."""
