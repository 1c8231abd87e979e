"""Durable state: the journal of each run, content by hash, and the drivers' locks."""
