"""What a cycle writes lazily: checkpoints, progress and emitted items."""
