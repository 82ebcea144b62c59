"""The steps from each released format of the store to the next, as SQL."""

MIGRATIONS = {
    # Every layered network had the retina's spacing, and a run's connection costs follow from it.
    1: """
        UPDATE checkpoints SET plan = json_set(plan, '$.settings.encoding.spacing', 'retina')
        WHERE json_extract(plan, '$.settings.encoding.name') = 'layered'
    """,
}
