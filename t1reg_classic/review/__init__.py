"""The browser application in which a reader checks and corrects a folder of results."""

from .server import Server

__all__ = ["Server"]
