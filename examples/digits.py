"""Train and test a softmax classifier on handwritten digits, with the documented operators alone.

The data is the test set of the UCI "Optical Recognition of Handwritten Digits" (E. Alpaydin and
C. Kaynak), as bundled with scikit-learn: 1,797 images of 8 x 8 pixels.
"""

import argparse
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import vkcompute as vc
from vkcompute import ops

CLASSES = 10
EPOCHS = 20
BATCH = 64
LEARNING_RATE = 1.0
WEIGHT_LIMIT = 2.5  # keeps any one pixel from deciding alone

BRIGHTNESS = 12  # pixels are 0 to 16; times this, one digit's images still sum within int16
SQUARE_SHIFT = 8
SMOOTHING = 0.25

LEAST_ACCURACY = 0.9
LARGEST_DIFFERENCE = 1e-3


def as_features(images):
    """Pixels from 0 to 1, and a constant 1 whose weight is the bias."""
    pixels = images.reshape(len(images), -1) / 16
    return np.pad(pixels, ((0, 0), (0, 1)), constant_values=1).astype(np.float32)


def shuffled_batches(count):
    rng = np.random.default_rng(0)
    epochs = [rng.permutation(count)[: count - count % BATCH] for _ in range(EPOCHS)]
    return np.reshape(epochs, (-1, BATCH)).astype(np.uint32)


def train(features, targets, batches):
    """Gradient descent on the cross-entropy. Each step is configured once, and run per batch."""
    indices = vc.empty(BATCH, vc.uint32)
    weights = vc.zeros((features.shape[1], CLASSES))
    rate = LEARNING_RATE / BATCH

    x = ops.Gather(axis=0).configure(vc.asarray(features), indices)
    y = ops.Gather(axis=0).configure(vc.asarray(targets), indices)
    logits = ops.Gemm().configure(x.output, weights)
    guess = ops.Softmax().configure(logits.output)
    # weights += rate * x.T @ (y - guess), as two products
    reward = ops.Gemm(rate, transpose_a=True).configure(x.output, y.output, weights)
    punish = ops.Gemm(-rate, transpose_a=True).configure(x.output, guess.output, reward.output)
    limit = ops.Clamp(-WEIGHT_LIMIT, WEIGHT_LIMIT).configure(punish.output, out=weights)

    for batch in batches:
        indices[...] = batch
        for step in (x, y, logits, guess, reward, punish, limit):
            step.run()
    return weights


def predict(features, weights):
    return ops.Softmax()(ops.Gemm()(vc.asarray(features), weights)).numpy()


def numpy_softmax(logits):
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def numpy_train(features, targets, batches):
    """The same training in float64."""
    weights = np.zeros((features.shape[1], CLASSES))
    for batch in batches:
        x, y = features[batch], targets[batch]
        weights += LEARNING_RATE / BATCH * x.T @ (y - numpy_softmax(x @ weights))
        weights = weights.clip(-WEIGHT_LIMIT, WEIGHT_LIMIT)
    return weights


def one_of_each_digit(labels):
    """Rows of indices, in which column `d` is an image of the digit `d`."""
    count = np.bincount(labels).min()
    columns = [np.flatnonzero(labels == digit)[:count] for digit in range(CLASSES)]
    return np.stack(columns, axis=1).astype(np.uint32)


def accumulate(pixels, frames):
    """For each digit: the sum of its images, the sum of their squares, and a moving average."""
    pixels = vc.asarray(pixels)
    shape = (CLASSES, *pixels.shape[1:])
    total, squares, average = (vc.zeros(shape, dtype) for dtype in (vc.int16, vc.int16, vc.uint8))
    for indices in frames:
        frame = ops.Gather(axis=0)(pixels, indices)
        ops.Accumulate()(frame, out=total)
        ops.AccumulateSquared(SQUARE_SHIFT)(frame, out=squares)
        ops.AccumulateWeighted(SMOOTHING)(frame, out=average)
    return total.numpy(), squares.numpy(), average.numpy()


def numpy_accumulate(pixels, frames):
    images, average = pixels[frames].astype(int), 0
    for frame in images:
        average = np.floor((1 - SMOOTHING) * average + SMOOTHING * frame)
    return images.sum(axis=0), (images**2 >> SQUARE_SHIFT).sum(axis=0), average


def save_picture(path, title, sums, count, weights, images, labels, probabilities):
    total, squares, average = sums
    mean = total / count
    deviation = np.sqrt(np.maximum(squares / count * 2**SQUARE_SHIFT - mean**2, 0))
    # For each digit, the test image that the classifier found hardest.
    belief = probabilities[np.arange(len(labels)), labels]
    hardest = [np.where(labels == digit, belief, np.inf).argmin() for digit in range(CLASSES)]
    signed = {"cmap": "RdBu_r", "vmin": -WEIGHT_LIMIT, "vmax": WEIGHT_LIMIT}
    rows = [
        ("Mean\n(Accumulate)", mean, {"cmap": "gray_r"}),
        ("Deviation\n(AccumulateSquared)", deviation, {"cmap": "gray_r"}),
        ("Moving average\n(AccumulateWeighted)", average, {"cmap": "gray_r"}),
        ("Learned weights\n(red for, blue against)", weights[:-1].T.reshape(mean.shape), signed),
        ("Hardest test image", images[hardest], {"cmap": "gray_r"}),
    ]
    figure = Figure(figsize=(12, 6.2), layout="constrained")
    figure.suptitle(title)
    grid = figure.subplots(len(rows), CLASSES, subplot_kw={"xticks": [], "yticks": []})
    for row, (label, tiles, style) in zip(grid, rows, strict=True):
        row[0].set_ylabel(label, rotation=0, ha="right", va="center")
        for axes, tile in zip(row, tiles, strict=True):
            axes.imshow(tile, **style)
    for digit, guess in enumerate(probabilities[hardest].argmax(axis=1)):
        grid[0, digit].set_title(str(digit))
        grid[-1, digit].set_xlabel(f"read as {guess}", color="black" if guess == digit else "red")
    figure.savefig(path)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", help="an index, or part of a name (default: the best one)")
    parser.add_argument("--runtime", choices=["kompute", "direct"], help="default: both")
    parser.add_argument("--picture", type=Path, default="digits.png", help="default: %(default)s")
    arguments = parser.parse_args()
    if not arguments.picture.parent.is_dir():
        parser.error(f"there is no folder {arguments.picture.parent}")
    return arguments


def main():
    arguments = parse_arguments()
    runtimes = [arguments.runtime] if arguments.runtime else ["kompute", "direct"]
    if not arguments.runtime and find_spec("kp") is None:
        print("kp is not installed, so Kompute is left out.")
        runtimes = ["direct"]

    digits = load_digits()
    images, test_images, labels, test_labels = train_test_split(
        digits.images, digits.target, test_size=0.25, stratify=digits.target, random_state=0
    )
    features, test_features = as_features(images), as_features(test_images)
    targets, batches = np.eye(CLASSES, dtype=np.float32)[labels], shuffled_batches(len(labels))
    pixels, frames = (images * BRIGHTNESS).astype(np.uint8), one_of_each_digit(labels)
    expected = numpy_softmax(test_features @ numpy_train(features, targets, batches))
    expected_sums = numpy_accumulate(pixels, frames)
    print(f"Handwritten digits: {len(labels)} to train on, {len(test_labels)} to test on")

    for runtime in runtimes:
        with vc.Device(arguments.device, runtime=runtime) as device:
            start = time.perf_counter()
            weights = train(features, targets, batches)
            probabilities = predict(test_features, weights)
            seconds = time.perf_counter() - start
            sums = accumulate(pixels, frames)
        guesses = probabilities.argmax(axis=1)
        accuracy = np.mean(guesses == test_labels)
        same = np.sum(guesses == expected.argmax(axis=1))
        difference = np.abs(probabilities - expected).max()
        sums_agree = np.array_equal(sums, expected_sums)
        print(f"\ndevice     {device.info.name}")
        print(f"runtime    {device.runtime}")
        print(f"training   {len(batches)} batches in {seconds:.2f} s")
        print(f"accuracy   {accuracy:.1%}")
        print(f"agreement  {same} of {len(guesses)} predictions are the same as NumPy's")
        print(f"           probabilities differ by at most {difference:.1e}")
        print(f"           class images are {'identical' if sums_agree else 'DIFFERENT'}")
        if not (accuracy >= LEAST_ACCURACY and difference <= LARGEST_DIFFERENCE and sums_agree):
            sys.exit("These results are wrong. `vkcompute check` tests the driver.")

    title = f"{accuracy:.1%} of test digits read correctly on {device.info.name}"
    tests = (test_images, test_labels, probabilities)
    save_picture(arguments.picture, title, sums, len(frames), weights.numpy(), *tests)
    print(f"\nSaved {arguments.picture}")


if __name__ == "__main__":
    try:
        main()
    except (vc.DeviceError, OSError) as error:
        sys.exit(f"error: {error}")
