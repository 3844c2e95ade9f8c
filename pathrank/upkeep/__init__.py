"""What keeps a database current: status, new maps, forgetting and pruning."""
