"""What users configure: documents with a `kind` and a `name`, and their models."""
