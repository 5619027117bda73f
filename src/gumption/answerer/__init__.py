"""Dynamic skill-aware question answering, DSCQA (Bao et al. 2023)."""
