"""Model back ends and their prices."""
