"""What all training shares. Only `checkpoints` loads without PyTorch."""
