from .estimators import DirectAttributePrediction as DirectAttributePrediction
from .estimators import MinimaxClassifier as MinimaxClassifier
from .limit import Limit as Limit
from .limit import lower_bound as lower_bound
from .table import AttributeTable as AttributeTable
from .table import attribute_table as attribute_table
