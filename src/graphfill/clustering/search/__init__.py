"""The search for a few large clusters: diffusion, candidates, their consensus, and votes."""
