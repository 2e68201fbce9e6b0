"""The YAML file that `--config` names."""

from typing import Any

from migrator.model.documents import MAX_CONFIG_BYTES, parse_documents, read_bytes
from migrator.model.errors import UsageError
from migrator.model.options import Options

_COMMAND_KEYS = ("filename", "out")
_NARROWING_KEYS = ("namespace", "selector", "source-class", "source-provisioner", "claim")


def read_config(name: str | None) -> dict[str, Any]:
    """The values that it sets, by the options' Python names."""
    if name is None:
        return {}
    data = read_bytes(name, "config", MAX_CONFIG_BYTES)
    documents = parse_documents(data, name) or [{}]
    if not data or len(documents) > 1 or not isinstance(documents[0], dict):
        raise UsageError(
            f"The config {name} must be one YAML mapping of options.",
            "Write a `key: value` line for each option, such as `route: auto`.",
        )
    values: dict[str, Any] = {}
    for key, value in documents[0].items():
        if (spelled := key.replace("_", "-")) in values:
            raise UsageError(f"In the config {name}: {spelled} is given twice.", "Keep one.")
        if value is None and spelled in _NARROWING_KEYS:
            raise UsageError(
                f"In the config {name}: {spelled} has no value, which would select everything.",
                "Give it one, or remove the line.",
            )
        if value is not None:
            values[spelled] = value
    paths = {key: values.pop(key) for key in _COMMAND_KEYS if key in values}
    options = Options.checked(values, f"the config {name}")
    return paths | {field: getattr(options, field) for field in options.model_fields_set}
