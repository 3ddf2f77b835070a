"""What the taggers share. Every one of them solves (X'X + shift) W = B.

BaseTagger.fit           _base.py: checks the input, and later turns scores into labels
-> choose_weighting      _choice.py: tries each way of _weighting.py, with _similarities.py
-> Problem               _ridge.py: X and Y, as the products of _design.py
-> choose_alpha          _tuning.py: the "auto" penalty, and thresholds
-> Solver.solve          _solvers.py, or with an L1 term _admm.py

_ridge_model.py and _landmarks.py are the linear and the kernel regression of a small Tagger.
"""

from ._admm import admm
from ._base import BaseTagger, Scorer, WeighingTagger, check_any_label
from ._choice import choose_weighting
from ._design import Design, Labels, check_range, largest_magnitude, layout_of, summed, survey
from ._landmarks import LandmarkFit, Landmarks, n_landmarks
from ._ridge import RIDGE_TOL, Problem, left_out_scores, warn_unconverged
from ._ridge_model import Ridge
from ._similarities import TrainingRows
from ._solvers import SOLVERS, InverseSolver, Solver
from ._tuning import BUDGET, Weights, best_cut, choose_threshold
from ._weighting import Weighting, idf_weights
