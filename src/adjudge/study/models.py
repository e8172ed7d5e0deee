"""Classic classifiers by name, each ready for a table with blanks and unscaled numbers."""

from typing import Any

from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from adjudge.learners.targets import require_choice

_MODELS = {
    "logistic": LogisticRegression(max_iter=1000),
    "forest": RandomForestClassifier(50),
    "boosting": HistGradientBoostingClassifier(early_stopping=False),
    "svm": SVC(),
    "neighbours": KNeighborsClassifier(),
    "least-squares": RidgeClassifier(),
    "majority": DummyClassifier(),
}


def classic(name: str) -> Any:
    require_choice("model", name, _MODELS)
    return make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler(), _MODELS[name])
