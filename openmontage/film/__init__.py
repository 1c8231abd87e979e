"""The film plugin: artifact types, checks and tools of the film pipelines."""
