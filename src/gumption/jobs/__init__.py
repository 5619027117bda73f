"""Checking, explaining and answering whole files and frames."""
