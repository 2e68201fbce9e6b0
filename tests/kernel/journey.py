"""The main job in its parts, with every kind of edit at every moment that matters."""


def migrate_under_edits(scene, *plan_options):
    scene.plan(*plan_options)
    to_new_volumes_under_edits(scene)
    assert_all_on(scene, "new")


def to_new_volumes_under_edits(scene):
    scene.migrate("apply", "--until", "staged")
    for app in scene.apps:
        app.edit_now("staged")
    with scene.paused_before_the_stop("apply") as applying:
        scene.drop_server_caches()
        for app in scene.apps:
            app.edit_now("cold")
            app.move_a_tree_in()
            app.edit_at_stop("stop")
        scene.drop_server_caches()
    return scene.finish(applying)


def sync_back_under_edits(scene):
    for app in scene.apps:
        app.edit_now("migrated")
        app.edit_at_stop("stop-back")
    with scene.paused_before_the_stop("rollback", "--all", "--sync-back") as rolling_back:
        scene.drop_server_caches()
    scene.finish(rolling_back)
    assert_all_on(scene, "old")


def assert_all_on(scene, side):
    assert {"new" if app.has_moved else "old" for app in scene.apps} == {side}
    assert scene.losses() == []
