"""Bytes to arrays and back, a module for each format."""
