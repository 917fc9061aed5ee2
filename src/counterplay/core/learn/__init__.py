"""What the engines' neural networks share."""
