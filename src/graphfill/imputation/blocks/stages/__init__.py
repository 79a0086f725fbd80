"""The parts of the linear model, each with its formula."""
