"""Fields on staggered grids."""
