"""Classic classifiers against logistic regression, on four problems. None is best on all."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import make_moons
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from adjudge.learners import PocketPerceptron
from adjudge.study import compare

rng = np.random.default_rng(0)
y = np.tile([0, 1], 5000)
noise = rng.normal(size=(len(y), 20))
problems = {  # features, classes, training rows
    "round clouds, 50 rows": (noise + 0.5 * y[:, None], y, 50),
    "long, thin clouds, 100 rows": (
        noise[:, :1] + 0.03 * (noise[:, 1:3] + np.outer(y, [1, -1])),
        y,
        100,
    ),
    "one cloud within another, 400 rows": (noise[:, :2] * (1 + 2 * y[:, None]), y, 400),
    "two moons, 400 rows": (*make_moons(len(y), noise=0.2, random_state=0), 400),
}
models = {
    "nearest mean": NearestCentroid(),
    "LDA": LinearDiscriminantAnalysis(),
    "QDA": QuadraticDiscriminantAnalysis(),
    "pocket": PocketPerceptron(),
    "5 neighbours": KNeighborsClassifier(),
    "Gaussian SVM": SVC(),
    "network": MLPClassifier(20, solver="lbfgs", alpha=0.3, max_iter=2000, random_state=0),
    "forest": RandomForestClassifier(random_state=0),
    "AdaBoost": AdaBoostClassifier(random_state=0),
}

figure = Figure(figsize=(8, 5.2), layout="constrained")
panels = figure.subplots(2, 2, sharey=True).flat
for axes, (problem, (X, y, n)) in zip(panels, problems.items(), strict=True):
    baseline = LogisticRegression().fit(X[:n], y[:n]).predict(X[n:])
    for name, model in models.items():
        found = compare(y[n:], model.fit(X[:n], y[:n]).predict(X[n:]), baseline)
        print(f"{problem}: {name}. {found}")
        colour = ("C0" if found.difference < 0 else "C1") if found.significant else "grey"
        axes.barh(name, found.difference, xerr=found.high - found.difference, color=colour)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_title(problem, size="medium")
axes.invert_yaxis()
figure.supxlabel("test error minus logistic regression's, with 95% intervals", size="medium")
figure.savefig("classifiers.png")
