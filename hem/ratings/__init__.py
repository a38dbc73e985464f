"""Labels, parity measures, intervals and the audit of ratings."""
