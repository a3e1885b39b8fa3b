"""What `mednas demo` shows: generated cohorts and a search on one of them."""
