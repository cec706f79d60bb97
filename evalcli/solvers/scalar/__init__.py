"""Minimization of a user-defined loss over one number per group."""
