from ..arrays import Doubles, Reals, Signs

def infer_hinge(
    f: Reals, pos: Reals, neg: Reals, margin: float, g: Signs, g_pos: Signs, g_neg: Signs
) -> None: ...
def infer_any_loss(
    f: Reals, pos: Reals, neg: Reals, loss: Doubles, g: Signs, g_pos: Signs, g_neg: Signs
) -> None: ...
