"""A PyTorch module has the values of its Keras twin, however it is written, and is left as it was."""

import json
import os
import subprocess
import sys

import keras
import numpy as np
import pytest
import torch
from torch import nn
from torchvision.transforms import Normalize

import pgdl
from pgdl.backends.own_models import prepare
from pgdl.data.own_data import open_own_data
from pgdl.runs.settings import reading_of
from pgdl_measures.catalogue import MEASURES
from support import ROOT
from torch_twins import NCHW, sequential, with_initial, written
from twins import BYTES, X, Y, plain_values, twin, values_of

DRAW_WEIGHTS = {"sharpness", "pac_bayes_flatness"}  # whose noise follows the order of the weights
EXACT = [name for name in MEASURES if name not in DRAW_WEIGHTS]
MEAN, STD = (torch.tensor(numbers)[:, None, None] for numbers in ([0.4, 0.5, 0.3], [0.2, 0.25, 0.3]))


def by_channel(x):
    for channel in range(3):
        x[:, channel] *= STD[channel]
        x[:, channel] += MEAN[channel]
    return x


def by_hand(z):
    powers = (z - z.max(1, keepdim=True).values).exp()
    return powers / powers.sum(1, keepdim=True)


def wrapped(wrap):
    return values_of(wrap(sequential()), NCHW, names=EXACT)


WAYS = {
    "Sequential": lambda: wrapped(lambda module: module),
    "own forward": lambda: values_of(written(), NCHW, names=EXACT),
    "len(x) and log-softmax": lambda: values_of(
        written(flatten=lambda x: x.reshape(len(x), -1), end=lambda z: z.log_softmax(1)), NCHW, names=EXACT
    ),
    "a Softmax layer, on bytes": lambda: values_of(sequential(after=[nn.Softmax(1)]), BYTES, names=EXACT),
    "softmax by hand, channels last": lambda: values_of(
        written(lambda x: x.permute(0, 3, 1, 2), torch.nn.Flatten(), by_hand), X, names=EXACT
    ),
    "a dict, in place on its input": lambda: values_of(
        written(by_channel, end=lambda z: {"features": 2 * z, "logits": z}),
        BYTES,
        names=EXACT,
        mean=MEAN,
        std=STD,
    ),
    "torchvision's Normalize inside": lambda: values_of(
        sequential([Normalize((-MEAN / STD).ravel().tolist(), (1 / STD).ravel().tolist())]),
        ((torch.tensor(NCHW) - MEAN) / STD),
        names=EXACT,
    ),
    "the second output": lambda: values_of(written(end=lambda z: [z[:, :2], z.sigmoid()]), NCHW, names=EXACT, output=1),
    "frozen, in float64": lambda: wrapped(lambda module: module.double().requires_grad_(False)),
    "DataParallel": lambda: wrapped(nn.DataParallel),
    "compiled": lambda: wrapped(torch.compile),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_way_gives_the_keras_values(way):
    assert WAYS[way]() == pytest.approx({name: plain_values()[name] for name in EXACT}, rel=2e-3)


@pytest.mark.parametrize("name", sorted(DRAW_WEIGHTS))
def test_noise_in_the_weights_gives_values_within_the_seeds_spread(name):
    ours, theirs = (
        np.log([pgdl.measure(name, model, X, Y, seed=seed) for seed in range(4)]) for model in (sequential(), twin())
    )
    assert abs(ours.mean() - theirs.mean()) < 2 * max(ours.std(ddof=1), theirs.std(ddof=1))


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.stem_norm = nn.Conv2d(3, 4, 3, padding=1), nn.BatchNorm2d(4)
        self.depthwise, self.depthwise_norm = nn.Conv2d(4, 4, 3, padding=1, groups=4), nn.BatchNorm2d(4)
        self.shortcut, self.shortcut_norm = nn.Conv2d(4, 4, 1), nn.BatchNorm2d(4)
        self.last, self.relu, self.drop = nn.Conv2d(4, 24, 3), nn.ReLU(inplace=True), nn.Dropout(0.5)
        self.pool, self.linear = nn.AdaptiveAvgPool2d(1), nn.Linear(24, 3)

    def forward(self, x):
        x = self.relu(self.stem_norm(self.stem(x)))
        out = self.depthwise_norm(self.depthwise(x))
        out += self.shortcut_norm(self.shortcut(x))
        return self.linear(self.drop(self.pool(self.relu(self.last(self.relu(out)))).squeeze()))


def residual_twins():
    torch.manual_seed(0)
    module, layers = Residual(), keras.layers
    stem, depthwise = layers.Conv2D(4, 3, padding="same"), layers.DepthwiseConv2D(3, padding="same")
    shortcut, last, dense = layers.Conv2D(4, 1), layers.Conv2D(24, 3, activation="relu"), layers.Dense(3)
    norms = [layers.BatchNormalization(epsilon=1e-5) for _ in range(3)]
    x = layers.ReLU()(norms[0](stem(image := keras.Input((8, 8, 3)))))
    x = last(layers.ReLU()(layers.Add()([norms[1](depthwise(x)), norms[2](shortcut(x))])))
    model = keras.Model(image, dense(layers.Dropout(0.5)(layers.GlobalAveragePooling2D()(x))))
    # Trained harder, most units die and the features line up, so that rounding picks the nearest neighbours.
    optimizer = torch.optim.Adam(module.parameters(), 0.005)
    for _ in range(30):
        optimizer.zero_grad()
        nn.functional.cross_entropy(module(torch.tensor(NCHW)), torch.tensor(Y)).backward()
        optimizer.step()
    for layer, part in [(stem, module.stem), (shortcut, module.shortcut), (last, module.last)]:
        layer.set_weights([part.weight.detach().permute(2, 3, 1, 0), part.bias.detach()])
    depthwise.set_weights([module.depthwise.weight.detach().permute(2, 3, 0, 1), module.depthwise.bias.detach()])
    dense.set_weights([module.linear.weight.detach().T, module.linear.bias.detach()])
    for layer, part in zip(norms, [module.stem_norm, module.depthwise_norm, module.shortcut_norm], strict=True):
        layer.set_weights(list(part.state_dict().values())[:4])
    model.initial_weights = [weight / 2 for weight in model.get_weights()]
    return with_initial(module), model


def test_a_residual_network_has_the_keras_values_and_is_left_as_it_was():
    module, model = residual_twins()
    module.stem_norm.eval()
    module.last.weight.requires_grad_(False)

    def state():
        flags = [part.training for part in module.modules()], [weight.requires_grad for weight in module.parameters()]
        tensors = [*module.state_dict().values(), *(weight.grad for weight in module.parameters())]
        return flags, [tensor.tolist() for tensor in tensors], sorted(vars(module))

    before = state()
    values, expected = values_of(module, NCHW), values_of(model, names=EXACT)
    assert {name: values[name] for name in EXACT} == pytest.approx(expected, rel=2e-3)
    assert state() == before


def test_the_callers_modes_change_no_value_and_are_kept():
    module, names = sequential(), ["jacobian_norm", "gap_estimate", "worst_case_sharpness"]
    expected = [pgdl.measure(name, module, NCHW, Y) for name in names]
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.inference_mode(), torch.autocast("cpu"):
            assert [pgdl.measure(name, module, NCHW, Y) for name in names] == expected
            assert torch.is_autocast_enabled("cpu") and torch.is_inference_mode_enabled()
        assert torch.get_float32_matmul_precision() == "medium" and torch.backends.cudnn.allow_tf32
    finally:
        torch.set_float32_matmul_precision("highest")


def test_the_user_may_name_the_layers():
    def network(*names):
        return prepare(written(), open_own_data(NCHW, Y), reading_of({"layers": names})).network

    named, module = network("norm"), written().eval()
    assert [layer.name for layer in named.layers] == ["norm", "linear"]
    expected = module.norm(module.conv(torch.tensor(NCHW))).detach().permute(0, 2, 3, 1)
    assert np.allclose(named.run(X, stop=1), expected, atol=1e-5)
    with pytest.raises(pgdl.InputError, match="cannot be cut after nrom; it can after conv, norm"):
        network("nrom")


def test_a_flattening_module_gets_the_order_of_channels_that_it_was_trained_on():
    fit = np.linalg.lstsq(NCHW.reshape(120, -1), 5 * np.eye(3)[Y], rcond=0.05)[0]
    module = nn.Sequential(nn.Flatten(), nn.Linear(192, 3, bias=False))
    module[1].weight.data = torch.tensor(fit.T).float()
    assert pgdl.measure("gi", module, BYTES, Y) == pytest.approx(pgdl.measure("gi", module, NCHW, Y))


def test_one_output_is_two_classes():
    def module(weight, *end):
        linear = nn.Linear(192, len(weight), bias=False)
        linear.weight.data = weight
        return nn.Sequential(nn.Flatten(), linear, *end)

    weight = torch.tensor(np.linalg.lstsq(NCHW.reshape(120, -1), 4.0 * (Y > 0) - 2, rcond=0.05)[0][None]).float()
    names = ["gap_estimate", "augmentations_1", "jacobian_norm", "margin_distribution"]
    expected = values_of(module(torch.cat([-weight, weight]) / 2), NCHW, Y > 0, names)
    for end in ([], [nn.Sigmoid()], [nn.Sigmoid(), nn.Flatten(0)]):
        assert values_of(module(weight, *end), NCHW, Y > 0, names) == pytest.approx(expected, rel=1e-3)


def test_a_module_that_cannot_be_traced_offers_its_outputs(capfd):
    module = written(end=lambda z: z.softmax(1) if z.sum() != 0 else z)
    assert pgdl.measure("gi", module, NCHW, Y) == pytest.approx(plain_values()["gi"])
    with pytest.raises(pgdl.InputError, match=r"torch\.export cannot trace"):
        pgdl.measure("vpm", module, NCHW, Y)
    assert not capfd.readouterr().err


def test_attention_is_named():
    encoder = nn.TransformerEncoderLayer(9, 3, 8, batch_first=True)
    module = written(flatten=lambda x: x)
    module.flatten = nn.Sequential(nn.Flatten(2), encoder, nn.Flatten())
    del module.initial_weights
    assert pgdl.measure("jacobian_norm", module, NCHW, Y) > 0
    with pytest.raises(pgdl.InputError, match="no meaning for a model with attention"):
        pgdl.measure("path_norm", module, NCHW, Y)


def aliased():
    module = sequential()
    module.initial_weights = module.state_dict()
    return module


@pytest.mark.parametrize(
    ("module", "cause"),
    [
        (lambda: written(end=nn.functional.dropout), "random"),
        (lambda: written(end=lambda z: (z, z)), "choose one of 0, 1"),
        (lambda: nn.Conv2d(5, 3, 8), "takes no layout"),
        (lambda: nn.Sequential(nn.Flatten(), nn.LazyLinear(3)), "not been built"),
        (lambda: sequential().state_dict(), "not OrderedDict"),
        (aliased, "the trained weights themselves"),
    ],
)
def test_a_module_that_would_give_a_wrong_value_is_refused(module, cause):
    with pytest.raises(pgdl.InputError, match=cause):
        pgdl.measure("distance_from_init", module(), NCHW, Y)


def test_a_plain_function_gets_the_module_and_a_dataset():
    def loss(module, dataset):
        x, y = next(iter(torch.utils.data.DataLoader(dataset, 120)))
        return nn.functional.cross_entropy(module(x), y)

    module = sequential().eval()
    expected = nn.functional.cross_entropy(module(torch.tensor(NCHW)), torch.tensor(Y)).item()
    assert pgdl.measure(loss, module, BYTES, Y) == pytest.approx(expected, rel=1e-4)


class Hostile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_weights_load_from_the_usual_files_and_run_no_code(tmp_path):
    import safetensors.torch

    state = sequential().state_dict()
    torch.save({"epoch": 3, "model": {f"module.{name}": value for name, value in state.items()}}, tmp_path / "a.pt")
    safetensors.torch.save_file(state, tmp_path / "a.safetensors")
    blank = sequential()
    for name in ("a.pt", "a.safetensors"):
        blank[0].reset_parameters()
        assert torch.equal(pgdl.load_weights(blank, tmp_path / name)[0].weight, state["0.weight"])
    torch.save({"model": state, "more": Hostile(tmp_path / "ran")}, tmp_path / "hostile.pt")
    with pytest.raises(pgdl.InputError, match="would run code"):
        pgdl.load_weights(blank, tmp_path / "hostile.pt")
    assert not (tmp_path / "ran").exists()
    with pytest.raises(pgdl.InputError, match="does not fit"):
        pgdl.load_weights(written(), tmp_path / "a.pt")
    with pytest.raises(pgdl.InputError, match="--load"):
        pgdl.measure("gi", tmp_path / "a.pt", X, Y)


SMALL = """
import sys, numpy as np, pgdl
{imports}
module = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.Flatten(), torch.nn.Linear(16, 2))
x, y = np.random.rand(20, 4, 4, 3), np.arange(20) % 2
pgdl.measure("jacobian_norm", module, x, y)
pgdl.measure("augmentations_1", module, x, y)
print("tensorflow" in sys.modules)
pgdl.measure("augment_margin", module, x, y)
"""


@pytest.mark.parametrize("imports", ["import torch", "import tensorflow, torch"])
def test_either_import_order_works_and_tensorflow_comes_only_when_needed(imports):
    done = subprocess.run([sys.executable, "-c", SMALL.format(imports=imports)], capture_output=True, text=True)
    assert (done.returncode, done.stdout.strip()) == (0, str("tensorflow" in imports)), done.stderr


def test_keras_on_its_torch_backend():
    code = f"import json, twins; print(json.dumps(twins.values_of(twins.twin(last='softmax'), names={EXACT})))"
    environment = {**os.environ, "KERAS_BACKEND": "torch"}
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT / "tests", env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert json.loads(done.stdout) == pytest.approx({name: plain_values()[name] for name in EXACT}, rel=2e-3)
