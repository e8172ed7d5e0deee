"""The same fingerprint data at a shop's till and at a vault's door: costs move the boundary."""

import numpy as np
from matplotlib.figure import Figure

from adjudge.learners import LinearClassifier
from adjudge.losses import Costs
from adjudge.study import compare

y = np.tile([0, 1], 20_000)  # 0 is an intruder, 1 the owner
X = np.random.default_rng(0).normal(size=(len(y), 2)) + 2 * y[:, None]
train, test = slice(2000), slice(2000, None)
places = {
    "shop: a false rejection costs 10": Costs([[0, 1], [10, 0]]),
    "vault: a false acceptance costs 1000": Costs([[0, 1000], [1, 0]]),
}
blind = LinearClassifier().fit(X[train], y[train])

figure = Figure(figsize=(8, 3.6), layout="constrained")
grid = np.stack(np.meshgrid(*[np.linspace(-3, 5, 300)] * 2), axis=-1)
for axes, (place, costs) in zip(figure.subplots(1, 2), places.items(), strict=True):
    model = LinearClassifier(loss=costs).fit(X[train], y[train])
    found = compare(y[test], model.predict(X[test]), blind.predict(X[test]), loss=costs)
    print(f"{place}. Against ignoring the costs. {found}")

    accepted = model.predict(grid.reshape(-1, 2)).reshape(grid.shape[:2])
    axes.contourf(*grid.T[::-1], accepted, [-1, 0.5, 2], colors=["C0", "C1"], alpha=0.15)
    for code, name in enumerate(["intruder", "owner"]):
        axes.scatter(*X[code:400:2].T, s=6, label=name)
    axes.set(title=place, xlim=(-3, 5), ylim=(-3, 5), xticks=[], yticks=[])
axes.legend(loc="lower right")
figure.savefig("two_costs.png")
