"""Making a backup, restoring it, and what a restore holds back."""
