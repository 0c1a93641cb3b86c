"""`recs ui`: the dashboards, their addresses, and the links between them."""
