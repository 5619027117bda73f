"""Explanations from bridge concepts (Ji et al. 2020)."""
