"""Files in and out: limits, archives, markup, seals and atomic writes."""
