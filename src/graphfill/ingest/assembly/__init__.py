"""Put tables together as the parts of a graph, with a module for each kind of source."""
