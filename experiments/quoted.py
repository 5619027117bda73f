"""The papers' own figures, as they print them. None of these was measured here."""

# Ji et al. 2020
EXPLANATION_METRICS = ("bleu3", "bleu4", "rouge2", "rougeL", "meteor", "concept_f1")
JI_TABLE_1 = {
    "seq2seq": ("Seq2Seq", (10.7, 6.1, 9.9, 25.8, 11.4, 11.1)),
    "memnet": ("MemNet", (10.2, 5.7, 8.8, 25.7, 11.0, 11.5)),
    "transformer": ("Transformer", (10.0, 5.8, 9.6, 26.0, 12.0, 11.7)),
    "gpt2": ("GPT-2, fine-tuned", (23.4, 15.7, 18.9, 36.5, 17.7, 17.4)),
    "bridge": ("Bridge concepts", (24.7, 17.1, 20.2, 37.9, 18.3, 20.1)),
}
JI_TABLE_2 = {  # BLEU-4 and Concept F1
    "bridge": ("Full model", (17.1, 20.1)),
    "no-context": ("No context embedding", (16.0, 18.6)),
    "no-distance": ("No distance embedding", (16.4, 18.5)),
    "no-routing": ("No path routing", (16.5, 19.2)),
    "two-hops": ("Two hops", (16.2, 18.3)),
    "one-hop": ("One hop", (15.9, 17.3)),
    "gpt2": ("No concepts (GPT-2)", (15.7, 17.4)),  # from Table 1
}

# Bao et al. 2023
SPLITS = ("csqa2 train", "csqa2 dev", "csqa2 test", "csqa train", "csqa dev")
BAO_TABLE_2 = {
    "causality": (5.71, 5.63, 6.47, 4.39, 3.85),
    "temporal": (8.85, 9.64, 8.77, 5.37, 5.16),
    "plausibility": (11.29, 12.32, 11.93, 1.75, 1.64),
    "comparison": (13.72, 14.44, 14.84, 1.28, 0.98),
    "negation": (17.57, 17.20, 17.43, 13.23, 13.19),
    "capable": (22.28, 25.38, 24.79, 13.20, 14.17),
    "meronymy": (33.37, 33.81, 32.03, 23.76, 24.08),
    "unknown": (22.05, 19.56, 20.66, 52.05, 52.99),
}
BAO_TABLES_3_AND_4 = {  # CSQA2 dev and CSQA dev
    "dscqa": ("DSCQA", (59.11, 68.47)),
    "prefix": ("Prefix tuning", (57.54, 66.26)),
    "fine-tuning": ("Full fine-tuning", (58.04, 65.68)),
    "no-dynamic-prefix": ("No dynamic prefix", (58.68, 67.57)),
    "no-reweighting": ("No re-weighting", (58.84, 67.40)),
    "no-classes": ("No skill classes", (58.32, 67.90)),
    "static-labels": ("Static skill labels", (58.44, 67.08)),
}
BAO_ONLY_QUOTED = {"GPT-3": (58.56, 67.23), "Self-talk": (55.88, 65.03), "ALEAP": (58.72, 67.32)}
BAO_TABLE_5 = {  # prefix tuning, then DSCQA
    "csqa2": {
        "causality": (56.03, 58.16),
        "temporal": (55.31, 57.08),
        "plausibility": (62.82, 65.71),
        "comparison": (56.68, 53.41),
        "negation": (56.78, 61.12),
        "capable": (55.20, 59.28),
        "meronymy": (58.88, 59.01),
        "unknown": (56.19, 59.79),
    },
    "csqa": {
        "causality": (58.70, 60.87),
        "temporal": (68.52, 75.93),
        "plausibility": (65.00, 75.00),
        "comparison": (66.67, 66.67),
        "negation": (65.91, 68.18),
        "capable": (67.71, 69.79),
        "meronymy": (61.61, 63.98),
        "unknown": (67.53, 69.46),
    },
}
