"""Holds the passes of the StableHLO quantizer against XLA and TensorFlow."""
