"""The labs of the course, one a file."""
