"""From two tables to features to a scikit-learn model. Run it from the repository's root."""

import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import graphfill as gf

edges, nodes = pd.read_csv("examples/edges.csv"), pd.read_csv("examples/nodes.csv")
known = nodes.set_index("id")["plan"].dropna()
train, test = train_test_split(known, test_size=0.3, random_state=0)

# The test nodes' plans are blanked, so that they cannot inform their neighbours either.
nodes["plan"] = nodes["id"].map(train)
graph = gf.Graph.from_frames(edges, nodes)
features = gf.Embedder(target="plan").set_output(transform="pandas").fit_transform(graph)

model = make_pipeline(StandardScaler(), LogisticRegression(C=0.1)).fit(features.loc[train.index], train)
accuracy, mode = model.score(features.loc[test.index], test), (test == train.mode()[0]).mean()
print(f"Accuracy {accuracy:.2f}, against {mode:.2f} for the commonest plan")
