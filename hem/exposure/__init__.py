"""Attention scores, inequality, fair shares and re-ranking."""
