"""Classes known only by their attributes."""

from functools import partial

import numpy as np
import pandas as pd
from case import Command, case

from adjudge import zeroshot


def table(classes, attributes):
    """Classes that resemble each other, as they share three traits that drive the attributes."""
    rng = np.random.default_rng(0)
    leaning = 0.3 * rng.normal(size=(classes, 3)) @ rng.normal(size=(3, attributes))
    chances = 1 / (1 + np.exp(leaning + rng.normal(size=attributes)))
    names = pd.Index([f"kind {row}" for row in range(classes)], name="class")
    return pd.DataFrame(chances.round(3), names).add_prefix("has ")


@case(
    "`lower_bound`, 8 classes",
    [f"zeroshot.{name}" for name in ("lower_bound", "Limit", "attribute_table", "AttributeTable")],
    3,
    unit="attributes",
)
def limit(n):
    frame = table(8, n)
    return lambda: zeroshot.lower_bound(zeroshot.attribute_table(frame)).confusable


def predicting(kind, classes, n):
    model = kind(table(classes, 40)).fit()
    return partial(model.predict, np.random.default_rng(0).random((n, 40)))


for name, classes in ("MinimaxClassifier", 4), ("DirectAttributePrediction", 50):
    case(f"`{name}.predict`, {classes} classes", f"zeroshot.{name}", 1000)(
        partial(predicting, getattr(zeroshot, name), classes)
    )


@case("`adjudge zeroshot`, 8 classes", "adjudge zeroshot", 3, unit="attributes")
def command(n):
    table(8, n).to_csv("attributes.csv")
    return Command("zeroshot", "attributes.csv")
