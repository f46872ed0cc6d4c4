from . import DEVICES, NETWORKS

__all__ = ["DEVICES", "NETWORKS"]
