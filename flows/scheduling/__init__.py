"""`recs schedule`: its checks, the deployed flows, their deployments and their runner."""
