"""The HTTP door: it parses, calls the node's operations and prints. It has no rules of its own."""
