"""This machine: child processes, files and the cache folder."""
