"""Neural architecture search for medical images, as a plain library."""

NOTICE = "For research only. Not for diagnosis or any other clinical use."
