"""Training the networks. Nothing that runs a series imports this package."""
