"""From the files that a researcher was given to the arrays that a network trains on."""
