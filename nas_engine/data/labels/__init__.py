"""Finding each scan's class, patient and split, in label sheets or in folder names."""
