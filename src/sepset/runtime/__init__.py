"""What every layer runs on: compiled kernels, hashing, threads and progress."""
