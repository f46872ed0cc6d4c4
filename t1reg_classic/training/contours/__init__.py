"""Training the network that finds the heart. It needs PyTorch, which running it does not."""
