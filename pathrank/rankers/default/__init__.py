"""The default ranker: learned costs, and a network that corrects them by past trips."""
