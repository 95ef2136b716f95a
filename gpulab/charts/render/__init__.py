"""Drawing a chart: live on a page, as HTML, or into a file."""
