"""The attack-graph paper."""
