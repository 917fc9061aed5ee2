"""Which realistic attack chains go unseen, and what to fix first."""
