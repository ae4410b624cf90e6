"""The front end: samples in, feature vectors out."""
