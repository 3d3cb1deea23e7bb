"""From a frame of any kind to codes: one 64-bit number per cell."""
