"""The map and the HTTP API: `pathrank serve`."""
