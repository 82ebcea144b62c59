"""The registry of ways from genomes to networks, one for each encoding."""

from collections.abc import Callable
from typing import TypeAlias

from cladon.networks.batch import Networks
from cladon.networks.graph import NeatDevelopment
from cladon.networks.hyperneat import HyperNeatDevelopment
from cladon.networks.images import ImageDevelopment
from cladon.networks.layered import LayeredDevelopment
from cladon.protocol.plan import Plan
from cladon.protocol.table import Table

Development: TypeAlias = Callable[[Table], Networks]

# Each is made from the encoding's settings and the task's description.
DEVELOPMENTS: dict[str, Callable[..., Development]] = {
    "layered": LayeredDevelopment,
    "neat": NeatDevelopment,
    "hyperneat": lambda settings, task: (ImageDevelopment if task.layers else HyperNeatDevelopment)(
        settings, task
    ),
}


def development(plan: Plan) -> Development:
    return DEVELOPMENTS[plan.settings.encoding.name](plan.settings.encoding, plan.task)
