"""`linear` and `scoring` multiply sparse matrices, `vectors` compares rows, and `heap` selects."""
