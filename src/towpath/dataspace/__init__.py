"""Sharing with other nodes: who they are, what is agreed with them, and moving rows along a chain."""
