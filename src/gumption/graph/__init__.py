"""Facts, grounding and subgraphs."""
