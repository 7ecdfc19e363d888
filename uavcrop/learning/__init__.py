"""What networks learn from, and how they are trained, resumed and stored."""
