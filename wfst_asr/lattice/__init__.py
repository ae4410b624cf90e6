"""Word lattices, and what is computed from them."""
