"""Clusters in the user's terms: names, contrasts and typical members."""
