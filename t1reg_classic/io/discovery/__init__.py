"""From a folder to the series in it."""
