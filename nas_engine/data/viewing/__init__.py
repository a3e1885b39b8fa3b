"""A scan as a person looks at it: true values, slice by slice, with its mask."""
