"""A model's versions in MLflow, and which of them is the champion."""
