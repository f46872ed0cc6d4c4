"""The mo-MIND optimiser."""
