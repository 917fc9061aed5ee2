"""Speed and memory, with the peers in the same run. `make bench`, or `make bench ONLY=simulator`."""
