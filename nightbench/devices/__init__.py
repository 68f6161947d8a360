"""Finding devices, describing the host, and locking devices."""
