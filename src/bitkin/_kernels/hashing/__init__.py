"""`mining` picks triplets, and `inference` (with `triplet`) their worst codes."""
