"""The costs stage: observed travel times and drivers' preferences, as edge and turn costs."""
