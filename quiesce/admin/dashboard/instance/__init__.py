"""The page of one instance, its actions, and why an instance is not moving."""
