"""Neural architecture search for medical images, as a plain library."""
