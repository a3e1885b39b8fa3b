"""Evidence as documents: the report for a paper, its tables, and the model card. No torch."""
