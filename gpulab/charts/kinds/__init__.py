"""The kinds of chart, as plain data, and their geometry."""
