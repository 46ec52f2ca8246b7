"""CPU kernels that numba compiles on first use, and keeps for later runs. Import them where they are called."""
