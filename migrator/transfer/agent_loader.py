"""Packs the agent's modules into two shell variables, from which a server's Python runs it."""

import base64
import json
import zlib
from functools import cache
from importlib import resources

from migrator.transfer.script import Variables

_LOADER = """
import binascii, importlib.machinery, json, os, sys, zlib
sources = json.loads(zlib.decompress(binascii.a2b_base64(os.environ.pop("MIGRATE_AGENT"))))
class Loader:
    def find_spec(self, name, path=None, target=None):
        if name in sources:
            return importlib.machinery.ModuleSpec(name, self, is_package=name == "agent")
    def create_module(self, spec):
        return None
    def exec_module(self, module):
        exec(compile(sources[module.__name__], module.__name__, "exec"), module.__dict__)
sys.meta_path.insert(0, Loader())
import agent.main
agent.main.main()
"""


@cache
def agent_variables() -> Variables:
    sources = {
        f"agent.{file.name[:-3]}".removesuffix(".__init__"): file.read_text("utf-8")
        for file in (resources.files("migrator.transfer") / "agent").iterdir()
        if file.name.endswith(".py")
    }
    packed = base64.b64encode(zlib.compress(json.dumps(sources).encode())).decode()
    return {"agent": packed, "agent_loader": _LOADER}
