"""MITRE's own data: ATT&CK, CAPEC and Attack Flow."""
