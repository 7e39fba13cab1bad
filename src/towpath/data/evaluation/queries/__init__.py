"""Running a user's SELECT in DuckDB, with text read as expressions read it."""
