from ..arrays import Floats

def admm_update(
    wide: bool, product: Floats, state: Floats, threshold: float
) -> tuple[float, float]: ...
