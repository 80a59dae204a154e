"""The neural networks and their losses. Tensors in, tensors out."""
