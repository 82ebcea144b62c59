"""The built-in tasks."""

_HEXAPOD = "cladon.workers.tasks.hexapod.task:HexapodTask"

# MODULE:NAME, imported only when a run needs it, by `TaskSettings.offer`.
BUILT_IN = {
    "retina": "cladon.workers.tasks.retina:RetinaTask",
    "gym": "cladon.workers.tasks.gym:GymTask",
    "hexapod:pybullet": _HEXAPOD,
    "hexapod:mujoco": _HEXAPOD,
    "mnist": "cladon.workers.tasks.mnist.task:MnistTask",
}
