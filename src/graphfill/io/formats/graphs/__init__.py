"""Files that list nodes and edges as records: GraphML, GEXF, GML, Pajek, SIF and JSON."""
