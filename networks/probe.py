"""A behaviour vector for any network: how it answers each input on its own."""

import numpy as np

from cladon.networks.batch import Networks
from cladon.networks.stepping import hold
from cladon.protocol.description import PROBE_STEPS
from cladon.protocol.table import Array


def probe(networks: Networks) -> Array:
    """Hold each input at 1 in turn, and note which outputs are above 0 at each step.

    Returns bool (networks, inputs * steps * outputs).
    """
    steps = 1 if networks.dynamics == "feed-forward" else PROBE_STEPS
    above = hold(networks, np.eye(networks.inputs), steps) > 0
    bits = networks.inputs * PROBE_STEPS * networks.outputs
    return above.repeat(PROBE_STEPS // steps, axis=2).reshape(len(networks), bits)
