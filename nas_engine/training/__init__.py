"""Training one network: batches, augmentation, the loop and its checkpoints."""
