"""Hybrid attack graphs: small graphs of techniques, real or generated, and the measures that compare them."""
