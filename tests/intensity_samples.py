"""Simulated scans, calibrated and not, measured without files."""

from pathlib import Path

import numpy as np
from samples import AFFINE, ball

from speckseg.core.image import Image
from speckseg.data.audit.case_facts import measure_case
from speckseg.data.audit.dataset import Audit
from speckseg.data.cases import Case
from speckseg.data.labels.meaning import LabelClass, Labels

SHAPE = (12, 32, 32)
BODY = ball(SHAPE, (6, 16, 16), 15)


def lesion(random, radii=(2, 5)):
    return ball(SHAPE, random.uniform((4, 11, 11), (8, 21, 21)), random.uniform(*radii)) & BODY


def z_map(random):
    values = random.normal(random.uniform(-0.6, 0.6), random.uniform(0.6, 1), SHAPE)
    mask = lesion(random)
    return np.where(mask, -2 - random.exponential(1.2, SHAPE), values) * BODY, mask


def adc(random):
    """The tissue's value depends on age, and a lesion is what lies under about 620."""
    mask = lesion(random)
    values = random.normal(random.uniform(800, 1400), 70, SHAPE)
    return np.where(mask, random.normal(520, 60, SHAPE), values) * BODY, mask


def suv(random):
    """Uptake varies between patients, and hot spots fall from a heavy-tailed peak to 2.5 at their edges."""
    squares = sum((axis - middle) ** 2 for axis, middle in zip(np.indices(SHAPE), (6, 16, 16), strict=True))
    spot = (4 + random.lognormal(1.5, 1)) * np.exp(-squares / random.uniform(6, 14))
    values = random.uniform(0.3, 1.5) * random.lognormal(0, 0.15, SHAPE) + spot
    return values * BODY, values > 2.5


def airless_ct(random):
    """A crop of an organ beside fat."""
    mask = lesion(random)
    values = np.where(np.indices(SHAPE)[2] < random.integers(3, 12), -100, random.uniform(40, 110))
    return (np.where(mask, 15, values) + random.normal(0, 12, SHAPE)).astype(np.int16), mask


def mr(random, gains=(0.5, 2), radii=(2, 5)):
    mask = lesion(random, radii)
    values = random.normal(300, 30, SHAPE) + 110 * mask
    return random.uniform(*gains) * values * BODY, mask


def one_scanner_mr(random):
    """With lesions so large that they shift a case's own statistics."""
    return mr(random, gains=(1, 1), radii=(2, 12))


def standardised_mr(random):
    values, mask = mr(random)
    return (values - values[BODY].mean()) / values[BODY].std() * BODY, mask


def subtraction_mr(random):
    mask = lesion(random)
    return random.uniform(0.5, 2) * (random.normal(random.uniform(-10, 10), 40, SHAPE) + 200 * mask) * BODY, mask


def scan(values, mask):
    """The image, and its upright class map."""
    return Image(values, AFFINE), Image(mask.astype(np.uint8), AFFINE).upright()[0]


def scans(simulate, count, seed=0):
    random = np.random.default_rng(seed)
    return [scan(*simulate(random)) for _ in range(count)]


def audit_of(pairs, classes=1):
    facts = {str(number): measure_case(*pair, classes) for number, pair in enumerate(pairs)}
    cases = [Case(name, {"image": Path(name)}, split="train") for name in facts]
    labels = Labels(classes=[LabelClass(name=str(number), values=(number,)) for number in range(1, classes + 1)])
    return Audit(Path(), cases, [], ["image"], labels, facts, [])
