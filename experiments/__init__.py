"""Both papers' experiments. Run `python -m experiments --help` in a clone."""
