"""Carries out the planner's actions: the driver, the director's loop, review and the meter."""
