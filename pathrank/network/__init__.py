"""The stored roads as a graph, with what is derived from them alone."""
