"""Metrics, and running a model over labelled data."""
