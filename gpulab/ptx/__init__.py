"""A program as plain data: reading PTX, and how control and values flow through it."""
