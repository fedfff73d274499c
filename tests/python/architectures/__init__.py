"""Every causal architecture of transformers, exported with small random weights."""
