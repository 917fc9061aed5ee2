"""Petri nets with players, strategies and costs (PNPSC)."""
