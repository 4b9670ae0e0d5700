"""Evidence about one patch at one commit: carrying, probes and history."""
