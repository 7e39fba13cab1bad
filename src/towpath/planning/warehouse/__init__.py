"""From entities and schedules to workflows."""
