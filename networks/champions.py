"""A genome as the JSON that results carry."""

from cladon.networks.development import development
from cladon.networks.documents import document_of
from cladon.networks.graph import develop_graphs
from cladon.networks.hyperneat import CppnLayout
from cladon.protocol.champion import NetworkDocument
from cladon.protocol.encodings import HyperNeat
from cladon.protocol.plan import Plan
from cladon.protocol.table import Table


def champion_document(plan: Plan, genome: Table) -> NetworkDocument:
    """A painted network brings its CPPN, from which another run can start."""
    document = document_of(development(plan)(genome))
    if isinstance(encoding := plan.settings.encoding, HyperNeat) and not plan.task.layers:
        layout = CppnLayout(encoding, plan.task)
        cppn = develop_graphs(genome, layout.inputs, layout.outputs)
        document["cppn"] = document_of(cppn)
    return document
