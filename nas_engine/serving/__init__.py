"""The model folder: writing it, and predicting from it without torch."""
