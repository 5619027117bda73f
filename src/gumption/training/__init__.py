"""One training loop, and what each model feeds it."""
