"""Pictures of speech, transducers, lattices and training (docs/pictures.md)."""
