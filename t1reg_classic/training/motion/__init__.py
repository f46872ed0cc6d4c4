"""Training the registration networks."""
