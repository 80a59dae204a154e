"""What the labeling widgets do, apart from how they look: the label file, edits, the queue and carry-over."""
