"""CUDA to HIP: bytes in; bytes and findings out."""
