"""The types that adjudge returns or takes as options, for annotations and `isinstance`."""

from adjudge.aggregate.worst_case.adversary import Adversary, Bracket, Reply, Trained
from adjudge.aggregate.worst_case.amcl import ScoreBound
from adjudge.aggregate.worst_case.fit import WorstCaseFit
from adjudge.aggregate.worst_case.maps import Translation
from adjudge.audit import Acceptance
from adjudge.audit.agreement import Coefficient
from adjudge.diagnostics.agreement import RaterAgreement
from adjudge.diagnostics.dropping import FewestSources
from adjudge.diagnostics.explanation import ExplainedVote, Explanation
from adjudge.diagnostics.summary import MajorityComparison
from adjudge.evaluation.comparison import Difference, Verdict
from adjudge.io import ReadOptions
from adjudge.labelling.issues import LabelIssues
from adjudge.labelling.labels import Labels
from adjudge.labelling.router import RoutedLabels
from adjudge.labelling.shares import ClassShares

__all__ = [
    "Acceptance",
    "Adversary",
    "Bracket",
    "ClassShares",
    "Coefficient",
    "Difference",
    "ExplainedVote",
    "Explanation",
    "FewestSources",
    "LabelIssues",
    "Labels",
    "MajorityComparison",
    "RaterAgreement",
    "ReadOptions",
    "Reply",
    "RoutedLabels",
    "ScoreBound",
    "Trained",
    "Translation",
    "Verdict",
    "WorstCaseFit",
]
