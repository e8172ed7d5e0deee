"""What a labelling shows about its sources, its gold and single items, from the excerpt alone."""
