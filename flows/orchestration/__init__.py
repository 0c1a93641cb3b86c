"""Prefect: the server that a flow reports to, and how a step reports."""
