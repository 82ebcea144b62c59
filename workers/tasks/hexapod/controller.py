"""From the torso's state, through the network, to the joints' target angles."""

import numpy as np

from cladon.networks.compiled import kernel, kernel_part
from cladon.networks.stepping import step
from cladon.protocol.table import Array
from cladon.workers.tasks.hexapod.robot import HIGH, LOW

# Sound gaits stay under 1.7 m, and friction allows no more than 10 m/s in four seconds. An engine
# can blow up without a warning, so anything past these bounds is taken for that.
HIGHEST = 2.5
FASTEST = 15.0


@kernel_part
def _sound(pose: Array, velocity: Array) -> bool:
    speed = np.sqrt(velocity[0] ** 2 + velocity[1] ** 2 + velocity[2] ** 2)
    return bool(0 < pose[2] < HIGHEST and speed < FASTEST and np.isfinite(pose[0]))


@kernel
def control(
    neurons: Array,
    source: Array,
    weight: Array,
    ctrnn: bool,
    memory: Array,
    senses: Array,
    pose: Array,
    velocity: Array,
    targets: Array,
) -> bool:
    """Step the network and set `targets` (18,). False if the simulation has blown up.

    `pose` starts with the torso's position and quaternion (w, x, y, z).
    """
    w, x, y, z = pose[3], pose[4], pose[5], pose[6]
    senses[0], senses[1], senses[2] = velocity[0], velocity[1], velocity[2]
    # The torso's own x axis, against each of the world's.
    senses[3] = 1 - 2 * (y * y + z * z)
    senses[4] = 2 * (x * y + w * z)
    senses[5] = 2 * (x * z - w * y)
    step(neurons, source, weight, ctrnn, memory, senses, targets)
    for joint in range(len(LOW)):
        share = (min(1.0, max(-1.0, targets[joint])) + 1) / 2
        targets[joint] = LOW[joint] + share * (HIGH[joint] - LOW[joint])
    return _sound(pose, velocity)
