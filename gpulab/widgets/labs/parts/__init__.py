"""Pictures and curves that the labs are built from."""
