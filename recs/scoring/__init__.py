"""From a fitted model's arrays to lists and their reasons."""
