"""A run, from a log to a champion. `pipeline` lists the steps."""
