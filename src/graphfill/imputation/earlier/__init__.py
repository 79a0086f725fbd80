"""Prediction with the Imputers that releases 0.1 and 0.2 saved. Nothing here serves a new fit.

Those models stacked ridge regressions and trees on the linear model of `imputation.blocks`. Their formulas
must stay as they are, so that a saved model keeps giving its fills, intervals and draws.
"""
