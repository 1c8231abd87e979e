"""Types and rules with no I/O: pipelines, run state, the planner and the plugin interfaces."""
