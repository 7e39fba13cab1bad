"""Who may do what, and the secrets that the node keeps."""
