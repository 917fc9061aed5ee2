"""Network files. `read` is the way in, and `recognise` chooses the reader."""
