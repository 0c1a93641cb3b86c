"""The `recs` command: flags and recs.toml in, tables or JSON out."""
