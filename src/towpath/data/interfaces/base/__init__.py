"""What interfaces are built from."""
