"""What a running solve and its plugins share: the clock, counted work, threads and processes."""
