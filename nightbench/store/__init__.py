"""Where runs are kept: on this host first, and then in a folder or an S3 bucket."""
