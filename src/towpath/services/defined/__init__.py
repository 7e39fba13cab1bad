"""Functions that no step names. They do the work of a `kind: service` that is not Python, and of tests."""
