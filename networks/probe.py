"""A behaviour vector for any network: how it answers each input on its own."""

import numpy as np

from cladon.networks.batch import Networks
from cladon.networks.stepping import respond
from cladon.protocol.plan import PROBE_STEPS
from cladon.protocol.table import Array


def probe(networks: Networks) -> Array:
    """Hold each input at 1 in turn, and note which outputs are above 0 at each step.

    Returns bool (networks, inputs * steps * outputs).
    """
    held = np.eye(networks.inputs).repeat(PROBE_STEPS, axis=0)
    return (respond(networks, held) > 0).reshape(len(networks), -1)
