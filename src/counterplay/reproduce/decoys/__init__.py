"""The honeypot paper."""
