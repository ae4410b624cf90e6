"""Training acoustic models from transcribed speech."""
