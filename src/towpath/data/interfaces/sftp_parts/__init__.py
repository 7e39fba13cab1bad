"""The parts of `sftp`. All but `host_keys` import paramiko."""
