"""Versioned patchsets, CUDA to HIP conversion and checked builds for AMD GPUs."""

__version__ = "0.1.0"
