"""Rows and the files that hold them: formats, column types and the evaluation of expressions."""
