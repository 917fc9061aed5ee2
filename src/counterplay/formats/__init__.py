"""Readers and writers, a module per outside format."""
