from t1reg_classic.analysis import measures


def residual_mm(motion, truth):
    """The motion that is left in a simulated wall."""
    return measures.residual_mm(motion, truth.forward, truth.labels == 2)
