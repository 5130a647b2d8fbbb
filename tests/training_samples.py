"""Cached cases and their batches."""

from speckseg.data.audit.dataset import audit_dataset
from speckseg.planning.planner import make_plan
from speckseg.training.cache import cache_case
from speckseg.training.samplers.batches import Batches


def cached_cases(data, ignore=None, **settings):
    """The plan, the cases and the count of classes."""
    audit = audit_dataset(data, None, ignore, [], None)
    plan = make_plan(audit.fingerprint, {"intensity_jitter": 0, "scanner_share": 0} | settings, 1)
    cases = [
        cache_case(case, audit.facts[case.name], audit.labels, plan.preprocessing, plan.close_up.max_zoom)
        for case in audit.cases
    ]
    return plan, cases, len(audit.labels.classes)


def batches_for(data, **settings):
    plan, cases, classes = cached_cases(data, **settings)
    return Batches(cases, plan, classes, seed=0), cases
