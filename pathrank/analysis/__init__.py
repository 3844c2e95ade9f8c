"""What the history says of drivers: their detours, their preferences, and the roads that they use."""
