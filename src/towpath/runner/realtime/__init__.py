"""An endless stage: requests or messages go through its steps in micro-batches."""
