"""The acoustic model: phones, HMMs, the decision tree and the Gaussians."""
