"""Relations, skills and numbers in everyday words."""

import re

from gumption.results import Edge

SKILLS = {
    "capable": "what can be done",
    "causality": "cause and effect",
    "comparison": "more, less or alike",
    "meronymy": "parts and kinds",
    "negation": "not, never, none",
    "plausibility": "always or never",
    "temporal": "before and after",
    "unknown": "none of the others",
}
_RELATIONS = {
    "Antonym": "is the opposite of",
    "AtLocation": "is found at",
    "CapableOf": "can",
    "CausesDesire": "makes one want",
    "CreatedBy": "is created by",
    "DefinedAs": "is defined as",
    "Desires": "wants",
    "DistinctFrom": "differs from",
    "HasA": "has",
    "HasContext": "is a term in",
    "HasFirstSubevent": "starts with",
    "HasLastSubevent": "ends with",
    "HasPrerequisite": "needs",
    "HasProperty": "is",
    "HasSubevent": "involves",
    "InstanceOf": "is an instance of",
    "LocatedNear": "is near",
    "MadeOf": "is made of",
    "MannerOf": "is a way to",
    "MotivatedByGoal": "is done for",
    "NotCapableOf": "cannot",
    "NotDesires": "does not want",
    "NotHasA": "does not have",
    "NotHasProperty": "is not",
    "NotIsA": "is not a",
    "NotMadeOf": "is not made of",
    "NotUsedFor": "is not used for",
    "PartOf": "is part of",
    "ReceivesAction": "undergoes",
    "RelatedTo": "is related to",
    "SimilarTo": "is similar to",
    "Synonym": "means",
    "UsedFor": "is used for",
}


def relation_phrase(relation: str) -> str:
    """Words that fit between a fact's head and its tail. Any other name is only split up."""
    return _RELATIONS.get(relation) or re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", relation).lower()


def fact_phrase(edge: Edge) -> str:
    return f"{edge.head} {relation_phrase(edge.relation)} {edge.tail}"


def percent(share: float) -> str:
    """Never rounded to certainty."""
    return "<1%" if share < 0.005 else ">99%" if share >= 0.995 else f"{share:.0%}"
