"""Finding the heart, and dividing it into regions."""
