"""Thin Prefect tasks. The work itself is done by the modules that they call."""
