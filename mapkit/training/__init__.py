"""The training loop and the model file. Nothing here knows about maps."""
