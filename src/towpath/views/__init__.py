"""What goes in and out of the node's operations: the same models for the API, the client and the command line."""
