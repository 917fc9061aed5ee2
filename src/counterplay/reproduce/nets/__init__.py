"""The PNPSC paper."""
