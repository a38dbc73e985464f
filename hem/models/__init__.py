"""The HEM loss, the two classifiers and their evaluation."""
