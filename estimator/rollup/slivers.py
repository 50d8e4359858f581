"""How much a recount may take away unasked."""

SLIVER = 0.05
FEW_VIEWS = 5  # that an arm may lose, however small it is


def is_sliver(lost: float, whole: float) -> bool:
    return lost <= SLIVER * whole or (lost <= 1 and whole >= 10)
