"""Which known values are held out, and what they show: probabilities, intervals and verdicts."""
