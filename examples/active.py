"""On digits, asking about close calls beats random sampling, and asking by entropy loses."""

from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from adjudge.study import active_learning

X, y = load_digits(return_X_y=True)
curves = active_learning(LogisticRegression(), X / 16, y, strategies=["margin", "entropy"])
print(curves)
curves.plot("active.png")
