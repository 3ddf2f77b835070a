from ..arrays import Floats

def admm_update(
    wide: int, product: Floats, state: Floats, threshold: float
) -> tuple[float, float]: ...
