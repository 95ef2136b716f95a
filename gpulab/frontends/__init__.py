"""From source to a Program, with one folder for each language."""
