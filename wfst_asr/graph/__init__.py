"""H, C, L and G, and the decoding graph that is made of them."""
