"""A run's report: one HTML file that loads nothing, and holds no user's id or history."""
