"""`admm` is a step of REML and SLEEC, and `votes` counts a Tagger's clues."""
