"""To do."""

from ._admm import admm
from ._base import BaseTagger, Scorer, WeighingTagger, check_any_label
from ._choice import choose_weighting
from ._design import Design, Labels, check_range, largest_magnitude, layout_of, summed, survey
from ._ridge import RIDGE_TOL, Problem, left_out_scores, warn_unconverged
from ._rows import Rows
from ._solvers import SOLVERS, Solver
from ._tuning import BUDGET, Weights, best_cut, choose_threshold
from ._weighting import idf_weights
