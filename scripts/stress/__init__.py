"""Checks with real processes: races, kills and long histories. scripts/stress.sh runs them."""
