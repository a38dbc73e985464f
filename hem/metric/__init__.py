"""Verbal and gesture heterogeneity, normalising and binning."""
