"""One participant's installation: every operation, once, with its permission check and its audit record."""
