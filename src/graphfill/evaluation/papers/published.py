"""The figures that AMGC's and SAGA's authors report for their own methods, with 60% of the rows missing."""

import math

CLUSTERING_METRICS = ("ACC", "NMI", "ARI", "F1")
PROFILING_METRICS = ("Recall@10", "Recall@20", "Recall@50", "NDCG@10", "NDCG@20", "NDCG@50")

# AMGC's Table 4, in percent. Its full model is also the last column of Tables 2 and 3.
AMGC_CLUSTERING = {
    "cora": {
        "base": (40.70, 27.11, 19.16, 38.05),
        "no cluster loss": (57.17, 40.97, 35.45, 53.50),
        "no imputation": (63.72, 44.57, 39.87, 59.85),
        "full": (66.65, 47.99, 43.40, 61.02),
    },
    "citeseer": {
        "base": (48.82, 24.83, 24.04, 44.82),
        "no cluster loss": (53.90, 28.40, 27.77, 50.00),
        "no imputation": (57.08, 29.57, 29.52, 53.86),
        "full": (60.92, 32.93, 33.73, 57.33),
    },
    "pubmed": {
        "base": (38.84, 1.19, 1.45, 34.23),
        "no cluster loss": (43.02, 6.72, 4.39, 42.18),
        "no imputation": (62.51, 22.48, 21.87, 62.63),
        "full": (64.56, 24.58, 24.19, 64.52),
    },
    "coauthor_cs": {
        "base": (51.40, 56.49, 44.74, 42.43),
        "no cluster loss": (56.44, 60.27, 47.17, 48.40),
        "no imputation": (70.18, 71.10, 62.60, 65.29),
        "full": (72.61, 73.91, 64.62, 68.34),
    },
    "coauthor_physics": {
        "base": (69.02, 51.89, 64.81, 43.64),
        "no cluster loss": (73.15, 58.81, 67.50, 49.95),
        "no imputation": (75.95, 60.41, 66.26, 65.03),
        "full": (77.68, 62.77, 69.00, 67.58),
    },
}

# SAGA's Table 3.
SAGA_PROFILING = {
    "cora": (0.1734, 0.2410, 0.3620, 0.2382, 0.2831, 0.3472),
    "citeseer": (0.0945, 0.1535, 0.2674, 0.1615, 0.2107, 0.2858),
    "amazon_computers": (0.0445, 0.0787, 0.1651, 0.1088, 0.1544, 0.2463),
    "amazon_photo": (0.0455, 0.0792, 0.1633, 0.1108, 0.1557, 0.2451),
}

# SAGA's Table 4: the best held-out accuracy over all epochs.
SAGA_CLASSIFICATION = {
    "cora": 0.8513,
    "citeseer": 0.6925,
    "amazon_computers": 0.8865,
    "amazon_photo": 0.9236,
    "pubmed": 0.8055,
    "coauthor_cs_counts": 0.8890,
}


def published(dataset: str, metric: str, variant: str = "full") -> float:
    """The paper's figure as a fraction, or NaN. A variant without its own gets the full model's."""
    if metric in CLUSTERING_METRICS and dataset in AMGC_CLUSTERING:
        variants = AMGC_CLUSTERING[dataset]
        percentages = variants.get(variant, variants["full"])
        return round(percentages[CLUSTERING_METRICS.index(metric)] / 100, 4)
    if metric in PROFILING_METRICS and dataset in SAGA_PROFILING:
        return SAGA_PROFILING[dataset][PROFILING_METRICS.index(metric)]
    if metric == "best epoch":
        return SAGA_CLASSIFICATION.get(dataset, math.nan)
    return math.nan
