"""Runs shell commands at exact moments of a pass, through wrappers around rsync and Python."""

import shlex

MOMENTS = ("before-copy", "after-copy", "before-compare", "after-compare")

_RSYNC = """
case " $* " in
  *" --version "* | *" --server "*) exec /usr/bin/rsync "$@" ;;
  *" --dry-run "*) step=compare ;;
  *) step=copy ;;
esac
meddle() {
  if mv HOOKS/$1 HOOKS/$1.$$ 2>/dev/null; then sh HOOKS/$1.$$ >/dev/null 2>&1 </dev/null; fi
}
meddle before-$step
/usr/bin/rsync "$@"
status=$?
meddle after-$step
exit $status
"""

# The agent compares by itself. This finds the comparison that follows its copying.
_TRACER = """
import os, sys
copied = []
def trace(frame, event, _value):
    if frame.f_code.co_filename != "agent.mirror":
        return
    if frame.f_code.co_name == "_copy":
        copied[:] = [True]
    elif frame.f_code.co_name == "compare" and copied and event in ("call", "return"):
        hook = "HOOKS/" + ("before-compare" if event == "call" else "after-compare")
        os.system("mv {0} {0}.run 2>/dev/null && sh {0}.run >/dev/null 2>&1".format(hook))
sys.setprofile(trace)
"""
_PYTHON = f"""
[ "$6" = copy ] || exec /usr/bin/python3 "$@"
loader={shlex.quote(_TRACER)}$5
shift 5
exec /usr/bin/python3 -I -S -B -c "$loader" "$@"
"""


def rsync_wrapper(hooks):
    return _RSYNC.replace("HOOKS", hooks)


def python_wrapper(hooks):
    return _PYTHON.replace("HOOKS", hooks)


class Meddler:
    def __init__(self, host, folder):
        self._hooks, self._folder = host.path("/srv/hooks"), folder
        self._hooks.mkdir(exist_ok=True)
        host.put_program("rsync", rsync_wrapper("/srv/hooks"))
        if not host.path("/usr/local/bin/python3").exists():
            host.put_program("python3", python_wrapper("/srv/hooks"))

    def at(self, moment, script):
        """Runs `script` in the folder, once."""
        assert moment in MOMENTS
        (self._hooks / moment).write_text(f"cd {self._folder.path} || exit\n{script}\n")

    def call_off(self):
        """Drops the scripts whose moment never came, and names them."""
        waiting = [moment for moment in MOMENTS if (self._hooks / moment).exists()]
        for moment in waiting:
            (self._hooks / moment).unlink()
        return waiting
