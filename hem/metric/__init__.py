"""Verbal and gesture heterogeneity."""
