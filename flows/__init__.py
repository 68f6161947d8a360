"""The Prefect flows. Importing this package alone does not load Prefect."""
