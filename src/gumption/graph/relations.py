"""Relation names, and the paper's 17 merged groups (section 4.1.2)."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

# A member marked "*" joins its group with head and tail swapped.
GROUPS: dict[str, list[str]] = {
    "Antonym": ["DistinctFrom", "NotIsA", "NotHasProperty", "NotHasA", "NotMadeOf", "NotUsedFor"],
    "AtLocation": ["LocatedNear"],
    "CapableOf": [],
    "Causes": ["CausesDesire", "*MotivatedByGoal"],
    "CreatedBy": [],
    "Desires": [],
    "HasContext": [],
    "HasProperty": [],
    "HasSubevent": [
        "HasFirstSubevent", "HasLastSubevent", "HasPrerequisite", "Entails", "MannerOf",
    ],
    "IsA": ["InstanceOf", "DefinedAs"],
    "MadeOf": [],
    "NotCapableOf": [],
    "NotDesires": [],
    "PartOf": ["*HasA"],
    "ReceivesAction": [],
    "RelatedTo": ["SimilarTo", "Synonym"],
    "UsedFor": [],
}  # fmt: skip
SYMMETRIC = ("Antonym", "DistinctFrom", "LocatedNear", "RelatedTo", "SimilarTo", "Synonym")

# ConceptNet's relations about word forms and encyclopedia entries. Extracts often drop the
# "dbpedia/" from the latter's names, but bare words such as "capital" may be a user's own.
_LEFT_OUT = re.compile(
    "formof|derivedfrom|etymologically.*|externalurl|symbolof|dbpedia.*|inheritsfrom|desireof"
    "|obstructedby|locationofaction|haspain.*"
)
_KNOWN = [name.lstrip("*") for group, members in GROUPS.items() for name in (group, *members)]


def relation_key(name: str) -> str:
    """A relation's name without case or spaces, which is how names are matched."""
    return re.sub(r"[\s_-]", "", name.removeprefix("/r/")).lower()


_SPELLINGS = {relation_key(name): name for name in _KNOWN}


def is_known(relation: str) -> bool:
    """Whether this is one of ConceptNet's relations that the groups hold."""
    return relation_key(relation) in _SPELLINGS


def is_left_out(relation: str) -> bool:
    """Whether this is one of ConceptNet's relations that a graph is compiled without."""
    return bool(_LEFT_OUT.fullmatch(relation_key(relation)))


def stored_name(relation: str) -> str:
    """ConceptNet's spelling of a relation, or a user's own name as it is."""
    return _SPELLINGS.get(relation_key(relation), relation.removeprefix("/r/"))


def merge_table(
    relations: Sequence[str], groups: Mapping[str, Sequence[str]], skipped: Sequence[str]
) -> NDArray[np.int32]:
    """Maps a stored edge code to 2 * its group + 1 if reversed, or to -1 if it is not walked.

    A stored code is 2 * the relation's index + 1 if walked from tail to head. A relation in no
    group counts as RelatedTo.
    """
    names = list(groups)
    merged = {
        relation_key(name.lstrip("*")): 2 * index + name.startswith("*")
        for index, group in enumerate(names)
        for name in (group, *groups[group])
    }
    codes = [merged.get(relation_key(relation), merged["relatedto"]) for relation in relations]
    table = [
        -1 if names[code // 2] in skipped else code ^ back for code in codes for back in (0, 1)
    ]
    return np.array(table, dtype=np.int32)
