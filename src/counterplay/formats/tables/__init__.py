"""Sheets as people save them, for every reader of CSV and XLSX."""
