"""Exact answers, from the reachability graph."""
