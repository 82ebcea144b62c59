"""NEAT's compatibility distance and speciation, with dictionaries."""

from statistics import fmean


def genes(genomes, row):
    """({node: function}, {innovation: weight})."""
    one = genomes.slice(row, row + 1)
    return (
        dict(zip(one["nodes.id"].tolist(), one["nodes.function"].tolist(), strict=True)),
        dict(zip(one["links.innovation"].tolist(), one["links.weight"].tolist(), strict=True)),
    )


def distance(a, b, weight_coefficient):
    (a_nodes, a_links), (b_nodes, b_links) = a, b
    functions = sum(a_nodes[node] != b_nodes[node] for node in a_nodes.keys() & b_nodes)
    weights = [abs(a_links[link] - b_links[link]) for link in a_links.keys() & b_links]
    return len(a_links.keys() ^ b_links) + functions + weight_coefficient * fmean(weights or [0])


def speciate(genomes, known, most, threshold, weight_coefficient):
    everyone = [genes(genomes, row) for row in range(len(genomes))]
    representatives, joined = list(range(known)), list(range(known))
    for row in range(known, len(everyone)):
        near = [
            (distance(everyone[row], everyone[r], weight_coefficient), r) for r in representatives
        ]
        if not near or (min(near)[0] > threshold and len(representatives) < most):
            representatives.append(row)
            joined.append(row)
        else:
            joined.append(min(near)[1])
    return joined
