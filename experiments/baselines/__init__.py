"""The small baselines of Ji et al. (section 4.4), trained from nothing."""
