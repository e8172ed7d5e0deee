# The public names. Type checkers, the manual and __init__.py all read this list.

from . import learners as learners
from . import losses as losses
from . import multiclass as multiclass
from . import structured as structured
from . import study as study
from . import typing as typing
from . import zeroshot as zeroshot
from .aggregate.worst_case.maps import translate as translate
from .aggregate.worst_case.options import AMCL as AMCL
from .aggregate.worst_case.options import PGMV as PGMV
from .aggregate.worst_case.options import Minimax as Minimax
from .audit import Certificate as Certificate
from .errors import InputError as InputError
from .evaluation.api import evaluate as evaluate
from .evaluation.leaderboard import Leaderboard as Leaderboard
from .io import read as read
from .io.features import Text as Text
from .labelling.certify import certify as certify
from .labelling.estimator import LabelModel as LabelModel
from .labelling.estimator import load as load
from .labelling.job import label as label
from .labelling.result import Result as Result
from .labelling.review_queue import next_items as next_items
from .labelling.router import Router as Router
from .labelling.router import next_votes as next_votes
from .labelling.router import route as route
from .labelling.shares import prevalence as prevalence
from .labelling.worst_case import worst_case as worst_case
from .votes import Votes as Votes
from .votes import collect_votes as collect_votes

__version__: str
