"""Classic models by name, each ready for a table with blanks and unscaled numbers."""

from typing import Any

from sklearn import ensemble
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from adjudge.learners import ParzenClassifier
from adjudge.learners.targets import require_choice

_CLASSIFIERS = {
    "logistic": LogisticRegression(max_iter=1000),
    "forest": ensemble.RandomForestClassifier(50),
    "boosting": ensemble.HistGradientBoostingClassifier(early_stopping=False),
    "svm": SVC(),
    "neighbours": KNeighborsClassifier(),
    "parzen": ParzenClassifier(),
    "least-squares": RidgeClassifier(),
    "majority": DummyClassifier(),
}
_REGRESSORS = {
    "least-squares": Ridge(),
    "forest": ensemble.RandomForestRegressor(50),
    "boosting": ensemble.HistGradientBoostingRegressor(early_stopping=False),
    "svm": TransformedTargetRegressor(SVR(), transformer=StandardScaler()),
    "neighbours": KNeighborsRegressor(),
    "mean": DummyRegressor(),
}


def classic(name: str, *, numeric: bool = False) -> Any:
    """A classifier, or a regressor if the targets are `numeric`."""
    models = _REGRESSORS if numeric else _CLASSIFIERS
    require_choice("regressor" if numeric else "model", name, models)
    return make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler(), models[name])
