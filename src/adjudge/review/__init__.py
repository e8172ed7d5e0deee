"""A local page on which people answer items, until the labels or a comparison are certified."""
