"""Nets built from chains and from CAPEC's patterns."""
