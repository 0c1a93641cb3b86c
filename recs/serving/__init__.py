"""The HTTP API and its page, given a function that returns the current model."""
