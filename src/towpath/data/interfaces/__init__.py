"""The ways to reach a resource. Each module here is one interface, and defines `SETTINGS`."""
