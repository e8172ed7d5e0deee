import numpy as np
import pytest

from adjudge import InputError
from adjudge.losses import F1, Absolute, Alignment, Chain, Kendall, Matching, SpanningTree, ZeroOne

torch = pytest.importorskip("torch")
SurrogateLoss = pytest.importorskip("adjudge.structured.nn").SurrogateLoss

TAGS = [[0, 2, 1], [1, -100, -100]]
PATHS = [[[1, 1, 0], [0, 0, 1]], [[1, 0, 0], [1, 0, 0]]]
BATCHES = {
    "classes": (ZeroOne(), (2, 4), [3, 0], None),
    "levels": (Absolute(), (2, 3), [3, 1], None),
    "f1": (F1(), (2, 5), [[1, 0], [1, 1]], None),
    "kendall": (Kendall(), (2, 3), [[0, 2, 1], [2, 1, 0]], None),
    "matching": (Matching.footrule(3), (2, 9), [[0, 2, 1], [2, 1, 0]], None),
    "chain": (Chain(["O", "B-X", "I-X"]), (2, 3, 3), TAGS, [3, 1]),
    "alignment": (Alignment(), (2, 2, 3), PATHS, [[2, 3], [2, 1]]),
    "tree": (SpanningTree(), (2, 3), [[1, 0, 1], [1, 0, 0]], [3, 1]),
}


def randoms(*shape, dtype=torch.float64):
    return torch.tensor(
        np.random.default_rng(0).normal(size=shape), dtype=dtype, requires_grad=True
    )


@pytest.mark.parametrize(
    ("name", "surrogate"),
    [(name, kind) for name in BATCHES for kind in ("quadratic", "projection", "crf", "svm")]
    + [("classes", "max-min"), ("levels", "max-min")],
)
def test_gradients(name, surrogate):
    loss, shape, targets, lengths = BATCHES[name]
    module = SurrogateLoss(loss, surrogate, reduction="none")
    learned = [] if module.transitions is None else [randoms(3, 3)]

    def losses(scores, *transitions):
        parameters = dict(zip(["transitions"], transitions, strict=False))
        return torch.func.functional_call(
            module, parameters, (scores, torch.tensor(targets), lengths)
        )

    assert torch.autograd.gradcheck(losses, [randoms(*shape), *learned], fast_mode=True)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_softmax_is_cross_entropy(reduction):
    scores, targets = randoms(5, 3), torch.tensor([0, 2, 1, 1, 0])
    expected = torch.nn.functional.cross_entropy(scores, targets, reduction=reduction)
    torch.testing.assert_close(SurrogateLoss(reduction=reduction)(scores, targets), expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_padding_gets_no_gradient_and_the_type_is_kept(dtype):
    scores, module = randoms(2, 3, 3, dtype=dtype), SurrogateLoss(Chain(range(3)))
    value = module(scores, [[0, 2, 1], [1]], torch.tensor([3, 1]))
    value.backward()
    assert value.dtype == scores.grad.dtype == dtype
    assert scores.grad[1, 0].all() and not scores.grad[1, 1:].any()
    assert module.transitions.grad.any()


@pytest.mark.parametrize("surrogate", ["crf", "svm", "max-min"])
@pytest.mark.parametrize("name", ["f1", "kendall", "chain", "alignment", "tree"])
def test_descent_reaches_the_targets(name, surrogate):
    loss, shape, targets, lengths = BATCHES[name]
    targets = [[1, 2, 0], [1, 0, 0]] if name == "chain" else targets
    scores, module = torch.zeros(shape, requires_grad=True), SurrogateLoss(loss, surrogate)
    for _ in range(3):
        value = module(scores, targets, lengths)
        scores = scores - 4 * torch.autograd.grad(value, scores)[0]
    expected = {
        "chain": [["B-X", "I-X", "O"], ["B-X"]],
        "alignment": [PATHS[0], [[1], [1]]],
        "tree": [[1, 0, 1], [1]],
    }
    assert [z.tolist() for z in module.predict(scores, lengths)] == expected.get(name, targets)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: SurrogateLoss(Chain()), "must know the tags"),
        (lambda: SurrogateLoss(F1())(randoms(1, 2), [[1, 0]]), "does not fit"),
        (lambda: SurrogateLoss()(randoms(1, 2), [2]), "not among"),
        (lambda: SurrogateLoss(Chain(range(2)))(randoms(1, 2, 2), [[0, 0, 0]], [3]), "longer"),
    ],
)
def test_bad_input_is_explained(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()
