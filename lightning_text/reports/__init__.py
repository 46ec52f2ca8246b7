"""The layout, style and charts of every page that we write, and tables for papers. Callers supply the content."""
