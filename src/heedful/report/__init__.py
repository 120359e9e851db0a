"""The HTML pages and plots that commands write."""
