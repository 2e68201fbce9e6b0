"""Has the API server refuse new objects, as a cluster's own rules would."""

from contextlib import contextmanager

from tests.lab.api import ApiError
from tests.lab.scenes import manifest

ADMISSION = "admissionregistration.k8s.io/v1"


@contextmanager
def house_rule(lab, resource, expression, refused, message="house rule"):
    """`refused` is an object that breaks the rule: it shows when that is in force."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule | {"resources": [resource]}]},
        "validations": [{"expression": expression, "message": message}],
    }
    binding = {"policyName": "house", "validationActions": ["Deny"]}

    def is_refused():
        path = f"/api/v1/namespaces/{refused['metadata']['namespace']}/{resource}?dryRun=All"
        try:
            lab.api.request("POST", path, refused)
        except ApiError as error:
            return message in str(error)
        return False

    kinds = {"ValidatingAdmissionPolicy": policy, "ValidatingAdmissionPolicyBinding": binding}
    for kind, body in kinds.items():
        lab.api.create(manifest(ADMISSION, kind, "house", spec=body))
    try:
        lab.wait("the policy to be in force", is_refused)
        yield
    finally:
        for kind in kinds:
            lab.api.delete(kind, "house")
    lab.wait("the policy to be lifted", lambda: not is_refused())
