"""Metrics, their intervals, reports, and the tools for human evaluation."""
