"""The built-in services, by family. Each function decorated with `@service` in a module here is one."""
