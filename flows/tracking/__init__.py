"""MLflow's database, and the runs that are logged to it."""
