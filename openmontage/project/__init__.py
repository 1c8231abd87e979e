"""A project folder's files, read with line numbers."""
