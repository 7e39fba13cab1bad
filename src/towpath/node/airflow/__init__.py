"""A workflow as Airflow DAGs."""
