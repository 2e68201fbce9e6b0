"""The crash sweep in memory.

A command runs once, and the world is saved at each point. Each of those moments is then restored,
which is what a kill leaves, and is judged, recovered from, and taken to the end of the run.
"""

from tests.quick.outline import outline
from tests.safety.sweep import changes_the_world


def crash_everywhere(scene, sweep, *, takes_all_points=False):
    """Returns the number of points."""
    lab, moments, ended = scene.lab, [], set()

    def save(point):
        if takes_all_points or changes_the_world(point):
            moments.append((point, lab.save()))

    sweep.prepare(scene)
    sweep.run(scene, scene.names, on_point=save)
    for point, moment in moments:
        try:
            lab.restore(moment)
            sweep.judge_the_instant(scene)
            lab.settle()
            sweep.judge_the_instant(scene)
            sweep.run_recovery(scene, scene.names)
            # Many recoveries arrive at the same state, which needs ending only once.
            if (state := outline(lab)) not in ended or takes_all_points:
                ended.add(state)
                sweep.end(scene, sweep.check_the_account(scene, scene.names))
        except Exception as failure:
            failure.add_note(f"The command had been killed {point}.")
            raise
    return len(moments)
