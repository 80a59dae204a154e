"""What every kind shares: examples, training windows, extraction in blocks, and the model base class."""
