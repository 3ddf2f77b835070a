"""Threads, validation, memory and progress, for the other packages."""
