"""Runs shell commands at exact moments of a pass, through a wrapper around the real rsync."""

MOMENTS = ("before-copy", "after-copy", "before-compare", "after-compare")

_WRAPPER = """
case " $* " in
  *" --version "* | *" --server "*) exec /usr/bin/rsync "$@" ;;
  *" --dry-run "*" --exclude=* "* | *" --exclude=* "*" --dry-run "*) exec /usr/bin/rsync "$@" ;;
  *" --dry-run "*) step=compare ;;
  *) step=copy ;;
esac
meddle() {
  if mv /srv/hooks/$1 /srv/hooks/$1.$$ 2>/dev/null; then sh /srv/hooks/$1.$$ >/dev/null 2>&1; fi
}
meddle before-$step
/usr/bin/rsync "$@"
status=$?
meddle after-$step
exit $status
"""


class Meddler:
    def __init__(self, host, folder):
        self._hooks, self._folder = host.path("/srv/hooks"), folder
        self._hooks.mkdir(exist_ok=True)
        host.put_program("rsync", _WRAPPER)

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
