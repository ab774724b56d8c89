"""Write the chunks of a verified update into the model store."""

import logging
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from copy import replace
from itertools import product

from edge.errors import CalibrationError, CorruptModelError, CorruptRecordError
from edge.methods import METHODS, TEMPLATE_METHOD
from edge.protocol.payloads import TerminalRules, UpdateChunk, UserRecord
from edge.protocol.update_plan import UpdatePlan
from edge.scoring.forest import ForestSession
from edge.scoring.model import UserModel
from edge.storage.store import ModelStore
from edge.verification.policy import POLICY_THRESHOLDS
from edge.verification.settings import FleetSettings

logger = logging.getLogger(__name__)


def install_chunks(store: ModelStore, plan: UpdatePlan, chunks: Iterable[UpdateChunk]) -> list[str]:
    """Return the problems that did not prevent the installation."""
    problems = []
    with store.install_full_snapshot() if plan.is_full_snapshot else nullcontext():
        for chunk in chunks:
            if chunk.rules:
                problems += _install_rules(store, chunk.rules)
            for tombstone in chunk.tombstones:
                store.apply_tombstone(tombstone)
            for fleet_id in chunk.fleet_ids:
                store.put_fleet_id(fleet_id)
            _install_users(store, plan, chunk.users)
    return problems


def retry_unsupported_models(store: ModelStore) -> None:
    """Install each model that an earlier release could not run, if this release can."""
    for subject_id in store.list_unsupported_subject_ids():
        # The integrity scan reports a corrupt record.
        with store.open_transaction(), suppress(CorruptRecordError):
            user = store.get_unsupported_user(subject_id)
            if user and user.name and is_model_supported(user.model):
                store.put_user(user.name, user, runnable=True)
                logger.info("installed a model that an earlier release could not run")


def is_model_supported(model: bytes) -> bool:
    """Return whether `model` loads, and each forest passes its self-test on this onnxruntime."""
    try:
        for forest in UserModel.from_bytes(model).forests.values():
            ForestSession(forest)
    except CorruptModelError:
        return False
    return True


def _install_users(store: ModelStore, plan: UpdatePlan, users: Iterable[UserRecord]) -> None:
    terminal_groups = set(plan.envelope.groups)
    for user in users:
        if terminal_groups.isdisjoint(user.groups):
            store.delete_user(user.subject_id)
        elif user.name:
            is_new_model = user.model and user.model != _read_installed_model(store, user.name)
            is_runnable = not is_new_model or is_model_supported(user.model)
            store.put_user(user.name, user, runnable=is_runnable)
            if plan.is_full_snapshot:
                store.add_to_snapshot(user.subject_id)


def _read_installed_model(store: ModelStore, user_name: str) -> bytes | None:
    """Return None if the record is absent or corrupt."""
    try:
        user = store.get_user(user_name)
    except CorruptRecordError:
        return None
    return user.model if user else None


def _install_rules(store: ModelStore, rules: TerminalRules) -> list[str]:
    """Keep the previous method if `rules.settings` are unsupported, and return that problem."""
    settings = rules.settings
    if _are_settings_supported(settings):
        store.set_rules(rules)
        return []
    # A stricter policy must not wait for the upgrade, and an unknown one may be the strictest.
    policy = settings.policy
    if policy not in POLICY_THRESHOLDS:
        policy = max(POLICY_THRESHOLDS, key=POLICY_THRESHOLDS.__getitem__)
    fallback_settings = replace(store.get_rules().settings, policy=policy)
    store.set_rules(replace(rules, settings=fallback_settings))
    logger.warning("the update's settings need a newer release; the previous method stays")
    return [
        f"the settings {settings.method}, {settings.policy} or their calibration need a newer "
        f"padsign, so the old method stays, with the policy {policy}; upgrade the terminal"
    ]


def _are_settings_supported(settings: FleetSettings) -> bool:
    if settings.method not in METHODS or settings.policy not in POLICY_THRESHOLDS:
        return False
    try:
        for method, has_pressure in product((settings.method, TEMPLATE_METHOD), (True, False)):
            settings.calibration.get_method_calibration(method, has_pressure)
    except CalibrationError:
        return False
    return True
