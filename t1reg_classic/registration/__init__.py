"""Registration methods. Each is a function from a series to a motion."""
