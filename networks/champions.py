"""A genome as the JSON that results carry."""

from cladon.networks.development import development
from cladon.networks.graph import develop_graphs
from cladon.networks.hyperneat import CppnLayout
from cladon.networks.network import Network
from cladon.protocol.champion import NetworkDocument
from cladon.protocol.encodings import HyperNeat
from cladon.protocol.plan import Plan
from cladon.protocol.table import Table


def champion_document(plan: Plan, genome: Table) -> NetworkDocument:
    """A painted network brings its CPPN, from which another run can start."""
    document = Network(development(plan)(genome)).to_document()
    if isinstance(encoding := plan.settings.encoding, HyperNeat) and not plan.task.layers:
        layout = CppnLayout(encoding, plan.task)
        cppn = develop_graphs(genome, layout.inputs, layout.outputs)
        document["cppn"] = Network(cppn).to_document()
    return document
