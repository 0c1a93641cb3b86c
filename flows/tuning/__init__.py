"""Finding each family's best settings, with Optuna."""
