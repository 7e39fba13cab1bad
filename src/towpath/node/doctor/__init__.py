"""Checks of a node, each with what to do if it fails."""
