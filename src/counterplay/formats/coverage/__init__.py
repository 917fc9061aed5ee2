"""Coverage files. `read` recognises each format and calls its reader."""
